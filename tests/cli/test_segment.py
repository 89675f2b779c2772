import json

import pytest

from tests.support import run


def test_texts_files_and_pipes(tmp_path):
    assert run("segment", "我来到北京清华大学", "--separator", "/").stdout == "我/来到/北京/清华大学\n"
    assert json.loads(run("segment", "来到 北京", "--json").stdout) == ["来到", " ", "北京"]
    assert run("segment", "-f", "-", input="来到北京\n\n清华 大学\n").stdout == "来到 北京\n\n清华 大学\n"
    (tmp_path / "rows.csv").write_text("id,text\n1,来到北京\n", encoding="utf-8")
    assert run("segment", "rows.csv", "--method", "bimm").stdout == "来到 北京\n"
    assert "textkin train segmenter" in run("segment", "北京", "--method", "neural", ok=False).stderr


def test_gold_scores(tmp_path):
    (tmp_path / "gold.txt").write_text("北京  大学生  前来  报到\r\n", encoding="utf-8-sig")
    (tmp_path / "words.txt").write_text("北京\n前来\n报到\n", encoding="utf-8")
    command = "segment", "--gold", "gold.txt", "--method", "fmm", "--dictionary", "words.txt"
    assert run(*command).stdout.splitlines()[-1].split() == ["50.0", "75.0", "60.0", "0.0", "4", "1"]
    (tmp_path / "known.txt").write_text("北京\n", encoding="utf-8")
    found = json.loads(run(*command, "--known", "known.txt", "--json").stdout)
    assert found["unknown_recall"] == pytest.approx(2 / 3)


def test_unsegmented_gold_is_explained(tmp_path):
    (tmp_path / "gold.txt").write_text("北京大学生前来报到并且领取了新的校园卡\n", encoding="utf-8")
    assert "Put spaces between its words." in run("segment", "--gold", "gold.txt", ok=False).stderr
