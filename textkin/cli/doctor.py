"""`textkin doctor`."""

from textkin.cli import options
from textkin.cli.terminal import print_json, print_table
from textkin.messages import Text


def doctor(as_json: options.AsJson = False) -> None:
    """Show the device, the cached models and what to install."""
    from textkin.runtime.diagnosis import diagnose

    found = diagnose()
    if as_json:
        print_json(found)
        return
    rows = [
        (Text("device"), found.device),
        (Text("runtime"), found.runtime),
        (Text("number format"), found.precision),
    ]
    versions = [(name, version or Text("not installed")) for name, version in found.versions.items()]
    cache = Text("cache"), Text(t"{found.cache} ({found.cache_bytes / 1e6:,.0f} MB; safe to delete)")
    compiled = [
        (
            Text("compiled"),
            Text(t"{each['model']}: {each['precision']} (int8 fidelity {each['int8_fidelity']:.4f})"),
        )
        for each in found.models
    ]
    advice = [(Text("advice"), line) for line in found.advice]
    print_table(["what", "found"], [*rows, *versions, cache, *compiled, *advice])
