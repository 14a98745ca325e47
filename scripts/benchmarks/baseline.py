"""The retired collector's method in a plain script: totals only. Usage: baseline.py BUILD_DIR"""

import json
import sys
import zipfile
from pathlib import Path, PurePath

build = Path(sys.argv[1])
times = {}
with open(build / ".ninja_log") as log:
    next(log)
    for line in log:
        start, end, _, output, _ = line.rstrip("\n").split("\t")
        if (path := PurePath(output)).match("e2e_test_artifacts/iree_*/module.vmfb"):
            times[path.parts[-2]] = int(end) - int(start)

rows = []
config = json.loads((build / "compilation_benchmark_config.json").read_text())
for folder in config["module_dir_paths"]:
    module = build / "e2e_test_artifacts" / folder / "module.vmfb"
    with zipfile.ZipFile(module) as archive:
        sizes = {member.filename: member.file_size for member in archive.infolist()}
    vm, const = sizes.pop("module.fb"), sizes.pop("_const.bin", 0)
    rows.append([folder, module.stat().st_size, vm, const, sum(sizes.values()), times[folder]])
(build / "baseline.json").write_text(json.dumps(rows, indent=2))
