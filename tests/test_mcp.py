import os

from mcp import Client, StdioServerParameters

from tests.support import COMMAND, run


async def test_an_assistant_searches_and_reads_only_what_it_is_offered(store, tmp_path):
    (tmp_path / "手册.md").write_text(
        "# 报销\n\n发票交给财务。\n\n# 请假\n\n提前三天申请。", encoding="utf-8"
    )
    store.index_files("staff", tmp_path / "手册.md", "tfidf")
    store.create("private", "tfidf").upsert([{"id": "1", "text": "salaries"}])
    arguments = [*COMMAND[1:], "mcp", "staff", "--store", store.location]
    async with Client(
        StdioServerParameters(command=COMMAND[0], args=arguments, env={**os.environ})
    ) as client:

        async def call(tool, **given):
            result = await client.call_tool(tool, given)
            return result.content[0].text if result.is_error else result.structured_content

        tools = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
        assert tools == {"list_collections": True, "search": True, "read": True}
        assert [each["name"] for each in (await call("list_collections"))["collections"]] == ["staff"]
        [hit] = (await call("search", query="怎么请假", k=1))["hits"]
        assert (hit["id"], hit["headings"], hit["line"]) == ("手册.md", ["请假"], 5)
        first = await call("read", id=hit["id"], start=hit["start"], length=4)
        rest = await call("read", id=hit["id"], start=first["next_start"])
        assert (first["text"] + rest["text"], rest["next_start"]) == (hit["excerpt"], None)
        assert "Choose from staff." in await call("read", id="1", collection="private")
        assert "no record" in await call("read", id="../store")
        assert "is no operator" in await call("search", query="发票", where={"n": {"$like": 1}})


def test_a_misspelt_collection_is_refused_at_the_start(store):
    assert "no collection 'staf'" in run("mcp", "staf", "--store", store.location, ok=False).stderr
