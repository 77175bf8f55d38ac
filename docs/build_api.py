"""Write the API reference to docs/api, from the docstrings of the public names."""

import warnings
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import NewType

import pdoc

import sv_gmm

# What the public functions take and give, which a caller reads but seldom imports.
RESULTS = {
    "corpus.types": ["Protocol", "Trials", "Utterance"],
    "corpus.rttm": ["Turn"],
    "curation.findings": ["Audit"],
    "diarization.timeline": ["Diarization"],
    "evaluation.metrics": ["Metrics"],
    "experiment.results": ["Results"],
    "frontend.features": ["Features"],
    "model.decision": ["OperatingPoint"],
    "model.trials": ["Scores"],
    "speakers.explanation": ["Explanation"],
    "speakers.identification": ["Candidate"],
    "speakers.records": ["Enrolment", "Recording", "Speaker"],
}
# Signatures show these by name. Spelt out, each would fill several lines.
ALIASES = {
    "numpy.typing": ["ArrayLike"],
    "sv_gmm.arrays": ["Floats", "Integers", "Mask"],
    "sv_gmm.files": ["PathLike"],
    "sv_gmm.frontend.audio": ["Audio"],
}


def main():
    for module, aliases in ALIASES.items():
        for name in aliases:
            setattr(import_module(module), name, alias := NewType(name, object))
            alias.__module__ = "typing"  # So that no prefix is shown.

    # pdoc reads a module's dictionary, where names that load on first use never appear.
    names = {name: getattr(sv_gmm, name) for name in sv_gmm.__all__}
    for module, classes in RESULTS.items():
        names |= {name: resolve_name(f"sv_gmm.{module}:{name}") for name in classes}
    vars(sv_gmm).update(names, __all__=sorted(names))

    warnings.filterwarnings("error", module="pdoc")  # It only warns of what it cannot document.
    pdoc.render.configure(docformat="numpy", show_source=False)
    pdoc.pdoc(Path(sv_gmm.__file__).parent, output_directory=Path(__file__).parent / "api")


if __name__ == "__main__":
    main()
