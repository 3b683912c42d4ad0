"""Measures what a runtime takes, and writes its profile: `python -m onnxmend.probe --help`."""
