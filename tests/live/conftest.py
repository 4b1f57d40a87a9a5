from tests.live.back_ends import (  # noqa: F401
    back_end,
    llamacpp,
    local,
    model_folder,
    ollama,
    ollama_server,
    quantised_cache,
)
