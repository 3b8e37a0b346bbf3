"""Write a run as a file for another tool."""

import argparse

from copb.export.formats import FORMATS


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="the folder that copb generate wrote")
    parser.add_argument("--format", required=True, metavar="NAME", help=f"one of {', '.join(FORMATS)}")
    parser.add_argument(
        "--out", required=True, metavar="PATH", help="the file to write; end it in .gz to compress text"
    )
    parser.add_argument(
        "--crs", metavar="CODE", help="matsim, od: a system in metres (default: the city's UTM zone)"
    )
    parser.add_argument(
        "--zones", metavar="FILE", help="od: GeoJSON polygons to count flows between (default: a grid)"
    )
    parser.add_argument(
        "--cell-m", type=int, metavar="N", help="od: the width of the grid's cells (default: 1000)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace --out if it exists")


def run(args: argparse.Namespace) -> None:
    from copb.export.export import export_run

    count = export_run(
        args.folder,
        format=args.format,
        out=args.out,
        crs=args.crs,
        zones=args.zones,
        cell_m=args.cell_m,
        overwrite=args.overwrite,
    )
    print(f"Wrote {count:,} {FORMATS[args.format].unit} to {args.out}")
