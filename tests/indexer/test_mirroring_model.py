"""Random weeks in the life of a sheet and a folder, checked against a fresh index of them."""

import random
import shutil
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path

import pytest

import textkin
from textkin.errors import ConflictError


class Killed(BaseException):
    pass


class Project:
    def __init__(self, seed):
        self.draw, self.numbers = random.Random(seed), count()
        self.sheet, self.folder, self.store, self.backups = (
            Path("p/faq.csv"),
            Path("p/notes"),
            Path("p/s"),
            [],
        )
        self.has_ids, self.rows = seed % 2, {}
        self.folder.mkdir(parents=True)
        for _ in range(8):
            self.add()
        self.index()

    def fresh_name(self):
        return f"n{next(self.numbers)}"

    def save(self):
        lines = (f"{id_},{text}" if self.has_ids else text for id_, text in self.rows.items())
        self.sheet.write_text("\n".join(["sku,words" if self.has_ids else "words", *lines]))

    def document(self):
        return self.draw.choice(sorted(self.folder.rglob("*.md")))

    def add(self):
        self.rows[self.fresh_name()] = self.fresh_name()
        self.save()
        (part := self.folder / self.draw.choice(["", "sub"])).mkdir(exist_ok=True)
        (part / f"{self.fresh_name()}.md").write_text(self.fresh_name())

    def edit(self):
        self.rows[self.draw.choice([*self.rows])] = self.fresh_name()
        self.save()
        self.document().write_text(self.fresh_name())

    def remove(self):
        if len(self.rows) > 4:
            del self.rows[self.draw.choice([*self.rows])]
            self.save()
            self.document().unlink()

    def rename(self):
        self.sheet = self.sheet.rename(self.sheet.with_stem(self.fresh_name()))
        self.document().rename(self.folder / f"{self.fresh_name()}.md")

    def move(self):
        self.folder = self.folder.rename(self.folder.with_name(self.fresh_name()))

    def download(self):
        self.sheet = Path(shutil.copy(self.sheet, self.sheet.with_stem(self.fresh_name())))

    def move_all(self):
        home = self.sheet.parent.rename(self.fresh_name())
        self.store = home / self.store.name if self.store.parent == self.sheet.parent else self.store
        self.sheet, self.folder = home / self.sheet.name, home / self.folder.name

    def back_up(self):
        with textkin.Store(self.store) as store:
            store.backup(backup := Path(self.fresh_name(), "s"))
        self.backups = [backup]

    def restore(self):
        for backup in self.backups:
            textkin.Store.restore(backup, self.store)
            self.backups = []

    def open_copy(self):
        self.store, self.backups = next(iter(self.backups), self.store), []

    def kill(self):
        def stop(_count):
            if self.draw.random() < 0.5:
                raise Killed

        self.edit()
        with suppress(Killed, ConflictError):
            self.index(progress=lambda *_: nullcontext(stop))

    def index(self, **settings):
        with textkin.Store(self.store) as store:
            if "c" not in store:
                options = {"text_fields": "words", "id_field": "sku" if self.has_ids else None}
                store.index_files("c", self.sheet, "tfidf", **options)
            store.index_files("c", [self.sheet, self.folder], **settings)

    def state(self):
        with textkin.Store(self.store) as store:
            return list(store["c"]), store.sources("c")

    def expected(self):
        documents = [
            (path.read_text(), {"folder": "sub" * (path.parent != self.folder)})
            for path in self.folder.rglob("*.md")
        ]
        return sorted([*documents, *((text, {}) for text in self.rows.values())])


CHANGES = [
    "add",
    "edit",
    "remove",
    "rename",
    "move",
    "download",
    "move_all",
    "back_up",
    "restore",
    "open_copy",
    "kill",
]


@pytest.mark.parametrize("seed", [1, 2, 17])
def test_each_run_mirrors_the_files_or_is_refused_and_changes_nothing(tmp_path, monkeypatch, seed):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("textkin.runtime.batching._BATCH_RECORDS", 5)
    project, mirrored = Project(seed), 0
    for change in project.draw.choices(CHANGES, k=25):
        getattr(project, change)()
        before, remedies = project.state(), {"replaces": []}
        for _ in range(5):
            try:
                project.index(**remedies)
                break
            except ConflictError as refusal:
                remedy = refusal.details.get("earlier")
            assert project.state() == before
            remedies |= {"replaces": [*remedies["replaces"], remedy]} if remedy else {"sync": True}
        mirrored += remedies == {"replaces": []}
        assert sorted((each.text, each.metadata) for each in project.state()[0]) == project.expected(), change
    assert mirrored >= 15
