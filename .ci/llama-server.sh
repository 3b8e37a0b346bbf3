#!/usr/bin/env bash
# Runs a command beside a real llama-server with SmolLM2-135M, whose URL it finds in COPB_TEST_LLAMA_URL:
#     .ci/llama-server.sh python -m pytest tests/planning/test_llama_server.py
# The server and the model are installed on first use, under COPB_LLAMA_DIR.
# COPB_LLAMA_MODEL may name the folder of a fine-tuned SmolLM2 to serve instead.
set -euo pipefail

folder=${COPB_LLAMA_DIR:-${TMPDIR:-/tmp}/llama}
model=${COPB_LLAMA_MODEL:-HuggingFaceTB/SmolLM2-135M-Instruct}
converter=${COPB_GGUF_CONVERTER:-$(dirname "$0")/../../shared/tools/smollm_to_gguf.py}
mkdir -p "$folder"

if [ ! -x "$folder/env/bin/llama-server" ]; then
    micromamba create -q -y -p "$folder/env" -c conda-forge 'llama.cpp=9222=cpu*'
fi
if [ ! -f "$folder/converter/ready" ]; then
    python3 -m venv "$folder/converter"
    "$folder/converter/bin/pip" install -q gguf huggingface_hub
    touch "$folder/converter/ready"
fi
gguf=$folder/model.gguf
if [ -d "$model" ]; then gguf=$model/model.gguf; fi
if [ ! -f "$gguf" ] || [ "$model/model.safetensors" -nt "$gguf" ]; then
    "$folder/converter/bin/python" "$converter" "$model" "$gguf.partial"
    mv "$gguf.partial" "$gguf"
fi

port=$(python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])')
log=$folder/server-$port.log
# This build converts half floats in software, so a float32 cache makes it several times as fast.
"$folder/env/bin/llama-server" -m "$gguf" --host 127.0.0.1 --port "$port" -ctk f32 -ctv f32 -fa off \
    -c 4096 -np 2 --threads "${COPB_LLAMA_THREADS:-$(nproc)}" >"$log" 2>&1 &
server=$!
trap 'kill $server 2>/dev/null || true' EXIT

for _ in $(seq 120); do
    if curl -fs --noproxy '*' -o /dev/null "http://127.0.0.1:$port/health"; then
        COPB_TEST_LLAMA_URL=http://127.0.0.1:$port/v1 "$@"
        exit
    fi
    kill -0 $server 2>/dev/null || break
    sleep 0.5
done
tail -n 20 "$log" >&2
echo "llama-server did not start" >&2
exit 1
