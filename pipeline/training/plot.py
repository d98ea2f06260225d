"""The picture of a training."""

import io

from stereoline.training.job import History


def plot_history(history: History, method: str, loss_name: str, threshold: float) -> bytes:
    """As a PNG."""
    from matplotlib.figure import Figure

    figure = Figure((9, 3.4), layout="constrained")
    figure.suptitle(method)
    loss_axes, error_axes = figure.subplots(1, 2, sharex=True)
    steps, losses, errors = zip(*history.points, strict=True)
    loss_axes.plot(steps, losses, ".-")
    loss_axes.set(xlabel="step", ylabel=loss_name)
    error_axes.plot(steps, errors, ".-")
    error_axes.set(xlabel="step", ylabel=f"validation: % off by over {threshold:g} px")
    if history.best:
        error_axes.plot(history.best.step, history.best.error, "o", fillstyle="none", markersize=10, label="kept")
        error_axes.legend()
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()
