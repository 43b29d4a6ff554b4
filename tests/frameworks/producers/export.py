"""What the producers share: the model's address, tracing into memory, and saving."""

import json
import os
import sys
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

MODEL_URL = os.environ["MODEL_URL"]


def plain(value):
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def save(name, value):
    """A name that ends in `.jsonl` gets one item a line."""
    values = value if name.endswith(".jsonl") else [value]
    lines = [json.dumps(item, default=plain, ensure_ascii=False) + "\n" for item in values]
    Path(name).write_text("".join(lines))


class Spans:
    """Collects every span of the process."""

    def __init__(self, *processors):
        self.exporter = InMemorySpanExporter()
        self.provider = TracerProvider(resource=Resource({}))
        for processor in [*processors, SimpleSpanProcessor(self.exporter)]:
            self.provider.add_span_processor(processor)
        trace.set_tracer_provider(self.provider)

    def instrument(self, instrumentor):
        instrumentor.instrument(tracer_provider=self.provider)
        return self

    def save_otlp(self, name):
        save(name, MessageToDict(encode_spans(self.exporter.get_finished_spans())))

    def save_console(self, name):
        """What `ConsoleSpanExporter` prints."""
        Path(name).write_text("".join(span.to_json() + "\n" for span in self.exporter.get_finished_spans()))


def main(*jobs):
    """Runs the job that the command line names, or lists the jobs. Instrumentation is for a whole process."""
    by_name = {job.__name__: job for job in jobs}
    if len(sys.argv) > 1:
        by_name[sys.argv[1]]()
    else:
        print(*by_name)
