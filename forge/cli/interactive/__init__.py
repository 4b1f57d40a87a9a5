"""The chat. This package cannot be named `chat`: `forge.cli.chat` is a public function."""
