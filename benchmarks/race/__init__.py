"""ctxchat beside other terminal clients, each in a pseudo-terminal, on one mock of OpenAI's API."""
