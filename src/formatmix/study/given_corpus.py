"""A study on a corpus that already exists, perhaps written by a pool and audited. Its split and its wording stay."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from formatmix.core.errors import InputError
from formatmix.core.progress import log
from formatmix.core.records import Item
from formatmix.core.settings import flag_name, members, with_values
from formatmix.storage.folders import Corpus
from formatmix.storage.manifests import CorpusManifest
from formatmix.storage.stage import Stage
from formatmix.storage.store import peek_manifest
from formatmix.study.settings import Study

# These settings choose a corpus's items, so the study cannot honour them and use the corpus as it is.
_CHOOSE_ITEMS = ("test", "test_fraction", "limit", "keep_all", "expand", "group_by")


def _is_corpus(source: str) -> bool:
    return isinstance(peek_manifest(Path(source)), CorpusManifest)


@dataclass(frozen=True)
class GivenCorpus:
    """Stands in for a study's build."""

    corpus: Corpus
    out: Path
    overwrite: bool

    @classmethod
    def of(cls, study: Study, out: Path) -> Self | None:
        """None where the study's sources are banks."""
        corpora = [source for source in study.sources if _is_corpus(source)]
        if not corpora:
            return None
        if len(study.sources) > 1:
            raise InputError(
                f"{corpora[0]} is a corpus with a split of its own, so it must be the only source."
                " To join several sources and split them anew, `build` one corpus from them first"
            )
        corpus = Corpus(corpora[0])
        if not corpus.manifest.complete:
            raise InputError(f"{corpus.path} is unfinished: repeat the `build` that wrote it")
        built_with = corpus.manifest.settings.as_json()
        for name, (declared, value, _) in members(study.build).items():
            if name in _CHOOSE_ITEMS and value not in (declared.default, built_with.get(name)):
                raise InputError(
                    f"{corpus.path} is a corpus and is used as it is, so --{flag_name(declared)} cannot apply."
                    " Leave the flag out, or give it to `build`"
                )
        return cls(corpus, out, study.build.overwrite)

    def adapt(self, study: Study) -> Study:
        """The study with the corpus's own share of expanded items, and without a pool, which has nothing to write."""
        if study.build.pool:
            log.warning("--pool has no effect, because %s is a corpus already", self.corpus.path)
        return with_values(study, expand=self.corpus.manifest.settings.expand, pool=())

    def expect(self) -> list[Item]:
        return list(self.corpus.items())

    def write(self) -> Corpus:
        """Copy the corpus into the study, so that the study's folder is complete by itself."""
        source, manifest = self.corpus.path, self.corpus.manifest
        if self.out.resolve() == source.resolve():
            return self.corpus
        names = [path.name for path in source.iterdir() if path.name in manifest.files]

        def copy(folder: Path) -> None:
            for name in names:
                shutil.copyfile(source / name, folder / name)

        stage = Stage(self.out, CorpusManifest, overwrite=self.overwrite)
        # An audit or an edit changes a corpus's files and not its settings, so the hashes are compared too.
        if not (stage.is_done(manifest) and stage.stored and stage.stored.files == manifest.files):
            with stage:
                stage.publish(manifest, copy)
        return Corpus(self.out)
