"""One task through smolagents' CodeAgent, with its own prompt and its local Python executor.

It reaches Ollama by Chat Completions, not through LiteLLM, with the messages flattened to text as
its LiteLLM model does for Ollama. The window that its docs ask for is set on the server.
"""

import openai  # noqa: F401  smolagents would import it later, on the clock.
from driver_pipe import Pipe
from smolagents import CodeAgent, LogLevel, OpenAIModel, Tool

pipe = Pipe()


class Model(OpenAIModel):
    def generate(self, *args, **kwargs):
        reply = super().generate(*args, **kwargs)
        usage = reply.token_usage
        pipe.tell(
            reply=reply.content, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens
        )
        return reply


class PipedTool(Tool):
    output_type = "any"
    skip_forward_signature_validation = True

    def __init__(self, name, description, parameters):
        super().__init__()
        self.name, self.description, self.inputs = name, description, {}
        for key, schema in parameters["properties"].items():
            # Its prompt shows an argument's type and description, and not its choices.
            choices = f" One of: {', '.join(schema['enum'])}." if "enum" in schema else ""
            text = schema.get("description", "") + choices
            self.inputs[key] = {"type": schema["type"], "description": text.strip()}

    def forward(self, *args, **kwargs):
        if len(args) > len(self.inputs):
            raise TypeError(f"{self.name}() takes {len(self.inputs)} arguments")
        return pipe.call(self.name, dict(zip(self.inputs, args, strict=False)) | kwargs)


task = pipe.task
model = Model(
    task["model"],
    api_base=task["url"],
    api_key="unused",
    client_kwargs={"timeout": None},
    flatten_messages_as_text=True,
    temperature=0,
)
agent = CodeAgent(
    [PipedTool(*tool) for tool in task["tools"]],
    model,
    max_steps=task["max_model_calls"] - 1,  # Out of steps, it asks once more for an answer.
    verbosity_level=LogLevel.OFF,
)
pipe.finish(answer=str(agent.run(task["prompt"])))
