"""`textkin doctor`."""

from textkin.cli import options
from textkin.cli.terminal import print_json, print_table


def doctor(as_json: options.AsJson = False) -> None:
    """Show the device, the cached models and what to install."""
    from textkin.runtime.diagnosis import diagnose

    found = diagnose()
    if as_json:
        print_json(found)
        return
    rows = [("device", found.device), ("runtime", found.runtime), ("precision", found.precision)]
    rows += [(name, version or "not installed") for name, version in found.versions.items()]
    rows.append(("cache", f"{found.cache} ({found.cache_bytes / 1e6:,.0f} MB; safe to delete)"))
    rows += [
        ("compiled", "{model}: {precision} (int8 fidelity {int8_fidelity:.4f})".format(**model))
        for model in found.models
    ]
    print_table(["what", "found"], [*rows, *(("advice", line) for line in found.advice)])
