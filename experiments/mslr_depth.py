"""The curriculum paper's protocol on your copy of MSLR: five official folds, 2,000 trees.

Usage: python experiments/mslr_depth.py MSLR-WEB30K.zip --out out/mslr
It runs the paper's depth study, and then a smaller one with cold rows thinned out of training.
It takes hours. Stop it at any time; the same command goes on from there.
"""

import argparse
import sys
from pathlib import Path

from rcrank.cli.app import main

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to `rcrank sweep`, such as --scheduler."
    )
    parser.add_argument("mslr", help="Microsoft's zip, or the folder that holds Fold1 to Fold5")
    parser.add_argument("--out", default="out/mslr", type=Path)
    parser.add_argument("--seeds", default="1", help="the paper has 1; 5 counts training noise")
    parser.add_argument("--cold-kept", default="0.1,0", help='shares to keep; "" skips that study')
    own, others = parser.parse_known_args(sys.argv[1:])
    depths = ",".join(str(eighth / 8) for eighth in range(9))
    studies = {own.out: ["--depths", depths]}
    if own.cold_kept:
        thinned = ["--depths", "0.25,0.5,1.0", "--anchors", "0,0.3", "--cold-kept", own.cold_kept]
        studies[own.out.with_name(f"{own.out.name}-cold-kept")] = thinned
    for out, options in studies.items():
        usual = ["--preset", "mslr", "--seeds", own.seeds, "--out", str(out)]
        try:
            main(["sweep", own.mslr, *usual, *options, *others])
        except SystemExit as end:
            if end.code:
                raise
