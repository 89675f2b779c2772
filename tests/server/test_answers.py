import json

import pytest

from tests.support import run, serving

pytestmark = pytest.mark.large_model

FAQ = "/v1/collections/faq"


def test_an_operator_turns_an_unanswered_query_into_an_answered_one(tmp_path):
    (tmp_path / "faq.csv").write_text(
        "id,问题,答案\n1,如何重置密码,点击链接\n2,退款多久到账,五天\n3,怎么开发票,在订单页\n"
    )
    store, asked = tmp_path / "store", {"query": "the blue thing blinks", "min_confidence": 0.5}
    keys = ("--api-key", "w" * 20, "--read-key", "r" * 20)
    writer, reader = ({"Authorization": f"Bearer {key}"} for key in keys[1::2])
    with serving(tmp_path / "faq.csv", "--store", store, "--keep-unanswered", 10, *keys) as server:
        assert server.call("POST", f"{FAQ}/search", asked, reader)[1] == {"hits": []}
        assert server.call("GET", f"{FAQ}/unanswered", None, reader)[0] == 403
        [group] = server.call("GET", f"{FAQ}/unanswered", None, writer)[1]["groups"]
        assert group["queries"][0]["text"] == asked["query"]

        added = server.call("POST", f"{FAQ}/variants", {"id": "1", "text": asked["query"]}, writer)[1]
        [hit] = server.call("POST", f"{FAQ}/search", asked, reader)[1]["hits"]
        assert (hit["id"], [hit["variant"]]) == ("1", added["variants"])

        queries = [{"query": "退款几天到账", "id": "2"}, {"query": "weather in Paris", "id": None}]
        judged = server.call("POST", f"{FAQ}/evaluate", {"queries": queries, "report": True}, reader)[1]
        advised = judged["answers"]["advised"]
        assert (advised["right"], advised["wrong"], advised["rightly_unanswered"]) == (1, 0, 1)
        assert "min_confidence" in judged["report"]
        assert server.call("GET", f"{FAQ}/unanswered", None, writer)[1]["groups"] == []

    shown = run("search", "faq", "红烧肉怎么做", "--store", store, "--keep-unanswered", 10).stdout
    assert shown.startswith("No close match")
    [group] = json.loads(run("collections", "unanswered", "faq", "--store", store, "--json").stdout)
    assert group["queries"][0]["text"] == "红烧肉怎么做"
    assert "1." in run("collections", "add-variant", "faq", "2", "钱呢", "--store", store).stderr
