import pytest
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
