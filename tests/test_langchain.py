from datetime import date, datetime
from pathlib import Path

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding
from langchain_tests.integration_tests import EmbeddingsIntegrationTests, VectorStoreIntegrationTests

import textkin
from textkin.errors import ConflictError
from textkin.langchain import TextkinEmbeddings, TextkinVectorStore


class TestEmbeddings(EmbeddingsIntegrationTests):
    @property
    def embeddings_class(self):
        return TextkinEmbeddings


class TestVectorStore(VectorStoreIntegrationTests):
    @pytest.fixture(params=["foreign", "own"])
    def vectorstore(self, store, sbert, request):
        embedding = self.get_embeddings() if request.param == "foreign" else TextkinEmbeddings(sbert)
        return TextkinVectorStore(embedding, store=store)


def test_a_retriever_filters_scores_and_diversifies(store):
    texts = ["如何重置密码", "怎么重置密码", "登录时提示账号被锁定", "track my parcel"]
    made = TextkinVectorStore.from_texts(texts, None, [{"n": n} for n in range(4)], store=store)
    [(document, score)] = made.similarity_search_with_score("重置密码", 1, filter={"n": {"$gte": 2}})
    assert document.page_content == texts[2]
    assert score == pytest.approx(textkin.similarity("重置密码", texts[2], "granite").cosine, abs=1e-5)

    def retrieved(kind, **options):
        found = made.as_retriever(search_type=kind, search_kwargs=options).invoke("重置密码")
        return {document.metadata["n"] for document in found}

    assert retrieved("similarity_score_threshold", score_threshold=0.8) == {0, 1}
    assert len(retrieved("mmr", k=2, lambda_mult=0.1) & {0, 1}) == 1
    with pytest.raises(ConflictError, match="encoder of its own"):
        TextkinVectorStore(DeterministicFakeEmbedding(size=384), store=store)


def test_documents_come_back_as_passages_with_their_source(store, tmp_path):
    codes = "".join(f"## E{code}\n\nThe pump is blocked.\n\n" for code in range(4400, 4420))
    (tmp_path / "codes.md").write_text(f"{codes}## Other errors\n\nWhat does an error code mean?")
    store.index_files("langchain", tmp_path / "codes.md", "tfidf", home=tmp_path)
    found = TextkinVectorStore(store=store).similarity_search_with_score("error code E4407", 3)
    hits = store["langchain"].search("error code E4407", 3, per_record=3)
    assert [document.page_content for document, _ in found] == [hit.excerpt for hit in hits]
    assert [score for _, score in found] == sorted((score for _, score in found), reverse=True)
    [metadata] = [document.metadata for document, _ in found if "E4407" in document.page_content]
    assert (metadata["source"], metadata["line"], metadata["headings"]) == ("codes.md", 29, ["E4407"])


def test_blank_documents_and_dates_are_taken_as_loaders_give_them(store):
    store.create("langchain", "tfidf")
    pages, about = TextkinVectorStore(store=store), {"source": Path("a.pdf"), "made": datetime(2026, 5, 1, 9)}
    documents = [
        Document(text, id=str(n), metadata=about | {"page": n}) for n, text in enumerate(["Fees", " "])
    ]
    assert pages.add_documents(documents) == ["0", "1"]
    [found] = pages.similarity_search("fees", filter={"made": {"$gte": date(2026, 1, 1)}})
    assert found.metadata == {"source": "a.pdf", "made": "2026-05-01T09:00:00", "page": 0}
    pages.add_documents([Document("", id="0")])
    assert pages.similarity_search("fees") == []
