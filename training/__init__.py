import os

# Some scripts load ONNX Runtime before liptrace can turn its telemetry off.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
