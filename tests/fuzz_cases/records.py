import io
import tempfile

import pandas as pd

import npuprof
from tests.fuzz_cases import DATA
from tests.support import ROOT


def cases():
    header = b"run_id,name,kind,start_ns,duration_ns,cycles,mem_read_bytes\n"
    records = header + b"0,a,compute,0,10,5,64\n1,b,transfer,5,20,,8\n"
    yield "csv", [records]
    yield "csv", [b"Run;Name;Start (us);Duration (ms);Status\n1;a;70,5;1,5;ok\n1;Total;;1,5;ok\n2;a;90;2;failed\n"]
    yield "parquet", [pd.read_csv(io.BytesIO(records)).to_parquet()]
    yield "csv", [b"name,start_cycles,cycles,macs,peak_ratio,cores\na,0,90,4000,0.5,2\nb,50,70,100,1,1\n"]
    profile = npuprof.load(ROOT / DATA / "onnxruntime/viewer.txt")
    with tempfile.TemporaryDirectory() as folder:
        for kind in ("csv", "parquet"):
            yield kind, [profile.export(f"{folder}/ops.{kind}").read_bytes()]
