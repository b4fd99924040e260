"""Files that must agree with others."""

import re
import subprocess
from pathlib import Path

SDK = Path(__file__).parents[1]
ROOT = SDK.parents[1]


def test_the_readme_shows_the_example() -> None:
    shown = re.findall(r"```python\n(.*?)```", (SDK / "README.md").read_text(), re.DOTALL)
    assert shown == [(ROOT / "examples/plugins/discount/discount.py").read_text()]


def test_the_generated_code_is_current(tmp_path: Path) -> None:
    def generated(root: Path) -> dict[str, str]:
        return {file.name: file.read_text() for file in root.glob("sdk/python/src/esbnode/v1/*_pb2.py*")}

    subprocess.run([ROOT / "scripts/python", "generate", tmp_path], check=True)
    assert generated(ROOT) == generated(tmp_path) != {}, "run scripts/python generate"
