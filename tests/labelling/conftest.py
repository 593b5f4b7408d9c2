from tests.faces.shape.conftest import labelled, model, model_file, quick_training

__all__ = ["labelled", "model", "model_file", "quick_training"]
