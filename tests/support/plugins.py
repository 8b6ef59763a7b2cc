"""Installing a small package beside safari, as pip would leave it."""

from pathlib import Path


def install_plugin(folder: Path, group: str, module: str, attribute: str, source: str) -> Path:
    """Write `module` and a dist-info that registers `module:attribute`. It works once on the path."""
    info = folder / f"{module}-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(f"[{group}]\n{module} = {module}:{attribute}\n")
    (folder / f"{module}.py").write_text(source)
    return folder
