"""The job of the pipeline `label`, in Daft. Arguments: the input file, the output folder, and thread or process."""

import sys

import daft
import daft.api_annotations

# Its check of arguments reads annotations in a way that fails on Python 3.14.
daft.api_annotations.type_check_function = lambda *args, **kwargs: None

source, folder, place = sys.argv[1:]


@daft.func(use_process=place == "process")
def label(origin: str, destination: str, delay: int) -> str:
    return f"{origin}-{destination}:{delay}"


flights = daft.read_csv(source) if source.endswith(".csv") else daft.read_parquet(source)
flights.with_column("label", label(flights["origin"], flights["destination"], flights["delay"])).write_parquet(folder)
