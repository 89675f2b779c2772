"""`textkin keywords`."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from textkin.cli import options
from textkin.cli.inputs import RecordReading, numbered, texts_or_paths
from textkin.cli.terminal import harmless, print_json, print_table, say
from textkin.errors import InputError

if TYPE_CHECKING:
    from textkin.text.keywords import Against, Keyword


def keywords(
    inputs: options.TextsOrPaths = None,
    are_paths: options.ArePaths = None,
    k: Annotated[int, Option("-k", help="How many keywords.")] = 5,
    by: Annotated[
        str | None, Option(metavar="FIELD", help="For each value of this field, such as folder.")
    ] = None,
    corpus: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Weigh against these files; may be repeated.")
    ] = None,
    collection: Annotated[
        str | None, Option(metavar="NAME", help="Weigh against a collection; alone, take its records too.")
    ] = None,
    phrases: Annotated[
        bool, Option("--phrases/--words", help="Phrases too, or plain TF-IDF on words.")
    ] = True,
    tf: Annotated[
        str, Option(metavar="SCHEME", help="raw, relative, log, log1p, augmented, boolean or log-average.")
    ] = "raw",
    idf: Annotated[
        str, Option(metavar="SCHEME", help="smooth, plain, plus-one, shifted, probabilistic or none.")
    ] = "smooth",
    stopwords: Annotated[
        str, Option(metavar="LIST", help="builtin, none, FILE or builtin+FILE.")
    ] = "builtin",
    dictionary: options.Dictionary = None,
    segmenter: options.Segmenter = "jieba",
    *,
    reading: RecordReading,
    as_json: options.AsJson = False,
    store: options.StorePath = options.DEFAULT_STORE,
) -> None:
    """Show the keywords of each text, document or category."""
    from textkin.indexer.store import Store
    from textkin.indexer.vocabulary import CollectionCorpus, by_field
    from textkin.text.keywords import keywords_by_category, keywords_many

    if not inputs and not collection:
        raise InputError("Give texts or files; or --collection alone, for its records.")
    if corpus and collection:
        raise InputError("Give either --corpus or --collection.")
    texts, paths = texts_or_paths(inputs, are_paths, takes_words=False)
    settings: dict[str, Any] = {"phrases": phrases, "tf": tf, "idf": idf, "stopwords": stopwords}
    settings |= {"dictionary": dictionary, "segmenter": segmenter}
    records = reading.documents(paths) if paths else numbered(texts)
    against: Against = None
    with ExitStack() as opened:
        if corpus:
            against = [record.text for record in reading.documents(corpus)]
        elif collection:
            stored = opened.enter_context(Store(store, create=False))[collection]
            against = CollectionCorpus(stored)
            records = records or [record for record in stored if record.text.strip()]
        elif len(records) > 1:
            against = [record.text for record in records]
        if by is None:
            found = keywords_many([record.text for record in records], k, corpus=against, **settings)
            _show("id", list(zip((record.id for record in records), found, strict=True)), as_json)
        else:
            grouped = keywords_by_category(*by_field(records, by), k, corpus=against, **settings)
            _show("category", sorted(grouped.items()), as_json)


def _show(kind: str, results: list[tuple[str, list[Keyword]]], as_json: bool) -> None:
    from textkin.text.keywords import labelled

    if as_json:
        print_json([{kind: name, "keywords": labelled(found)} for name, found in results])
    elif not any(found for _, found in results):
        say("There are no keywords: the text has nothing but stop words and punctuation.")
    elif len(results) == 1 and kind == "id":
        print_table(["keyword", "weight"], results[0][1])
    else:
        for name, found in results:
            print(harmless(f"{' '.join(name.split()) or '(none)'}\t{', '.join(term for term, _ in found)}"))
