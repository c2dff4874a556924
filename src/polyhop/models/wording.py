"""What to expect of a fitted model, in sentences, the same for the terminal and the report."""

from typing import Any


def expectations(model: Any) -> list[str]:
    """The estimate, and what it compares with."""
    found, lines = model.estimate_, []
    form = ".1%" if found.metric.endswith("accuracy") else "z.3f"
    if not found.speaks:
        return [f"{found}. Label some nodes at random to find out."]
    others = " and ".join(
        f"{value:{form}} from {name.replace('feat', 'the feat')}" for name, value in model.baselines_.items()
    )
    lines.append(f"{found} on unseen nodes, against {others}")
    if (precision := model.top_precision_) is not None:
        rare = model.fitted_.problem.target.rare
        name, share = model.classes_.tolist()[rare], model.held_out()[0].mean[rare]
        lines.append(f"Of the top {share:.1%} of the list, about {precision:.0%} are {name!r}.")
    if model.fitted_.held.patches is not None:
        lines.append("The labels come in pairs or patches, so those were held out whole.")
    return lines
