"""Uses the plugin's op on the plugin's kernel and then on `cpu`, which takes its decomposition.

python app.py ./libtenon_gated.so
"""

import sys

import numpy as np

import tenon

tenon.load_plugin(sys.argv[1])
swiglu = tenon.get_op("gated.SwiGlu")  # Also tenon.ops.gated.SwiGlu, from now on.


@tenon.function(signature=["f32[batch,4]"])
def activate(x: tenon.Tensor) -> tenon.Tensor:
    y: tenon.Tensor = swiglu(x, beta=2.0)
    return y


print("y is", activate.trace().outputs["output"])
for device in ("gated", "cpu"):
    with tenon.Device(device):
        print(f"{device}:", *activate(np.array([[1, -1, 2, 3]], np.float32)).numpy()[0])
