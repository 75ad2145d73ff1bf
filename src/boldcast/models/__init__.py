"""One module for each model, behind the protocol in `protocol`."""

import warnings

# torch-geometric 2.8 calls torch.jit.script on import, for layers that no model here uses.
warnings.filterwarnings("ignore", r".*torch\.jit\.script", FutureWarning)
