"""The daily summary of uploads."""

DATE_FMT = "%d %b %Y"


def _fmt(size):
    for unit in ("B", "KB", "MB"):
        if size < 1024:
            return f"{size:.0f} {unit}"
        size /= 1024
    return f"{size:.1f} GB"


def line(name, size):
    return f"{name:<30}{_fmt(size):>10}"


def summary(day, uploads):
    """`uploads` maps each name to its size in bytes."""
    lines = [day.strftime(DATE_FMT)]
    lines += [line(name, size) for name, size in sorted(uploads.items())]
    lines.append("Total: " + _fmt(sum(uploads.values())))
    if uploads:
        lines.append("Largest: " + _fmt(max(uploads.values())))
    return "\n".join(lines)
