"""The curriculum paper's protocol on your copy of MSLR: five official folds, 2,000 trees.

Usage: python experiments/mslr_depth.py MSLR-WEB30K.zip --out out/mslr
It takes hours. Stop it at any time; the same command goes on from there.
"""

import argparse
import sys

from rcrank.cli.app import main

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to `rcrank sweep`, such as --scheduler."
    )
    parser.add_argument("mslr", help="Microsoft's zip, or the folder that holds Fold1 to Fold5")
    parser.add_argument("--out", default="out/mslr")
    own, others = parser.parse_known_args(sys.argv[1:])
    depths = ",".join(str(eighth / 8) for eighth in range(9))
    main(["sweep", own.mslr, "--preset", "mslr", "--depths", depths, "--out", own.out, *others])
