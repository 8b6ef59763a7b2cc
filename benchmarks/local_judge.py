"""The local judge's CPU time on one thread, with torch's libraries held to AVX2.

Usage: python benchmarks/local_judge.py "$SAFARI_DATA"/judgments/qags_cnndm.jsonl
"""

import os
import sys
import time

ITEMS = 8

os.environ.update(OMP_NUM_THREADS="1", ATEN_CPU_CAPABILITY="avx2")
os.environ.update(ONEDNN_MAX_CPU_ISA="AVX2", MKL_ENABLE_INSTRUCTIONS="AVX2")


def main(path):
    import safari
    from safari.llm.local import int8, models  # these load torch, which reads the variables once

    int8.fast_linear = lambda: int8.Avx2Linear
    models.load(models.DEFAULT)
    print(f"imports and loading: {time.process_time():.1f} s")
    runs = safari.load(path)[:ITEMS]
    start = time.process_time()
    for run in runs:
        safari.judge(run, rubric="consistency", model="local")
    print(f"an item: {(time.process_time() - start) / len(runs):.1f} s")


if __name__ == "__main__":
    main(sys.argv[1])
