"""Builds one description of a model in JAX or in ONNX, with the same random weights."""

import numpy as np

BLOCK = 32  # Weights that share one scale, along the summed axis.


class Graph:
    """Draws the same inputs and weights for either back end."""

    def __init__(self):
        self.rng = np.random.default_rng(0)

    def normal(self, *shape, scale=1.0):
        return self.rng.standard_normal(shape, dtype=np.float32) * np.float32(scale)

    def weight(self, *shape, scale=1.0):
        return self.constant(self.normal(*shape, scale=scale))

    def dense(self, x, n, m, bias=True, bits=None):
        if bits is None:
            y = x @ self.weight(n, m, scale=n**-0.5)
        else:
            top = 2 ** (bits - 1)
            levels = self.rng.integers(1 - top, top, (n, m), np.int8)
            scales = (self.rng.uniform(1, 2, (n // BLOCK, m)) / top * n**-0.5).astype(np.float32)
            y = self.quantized_matmul(x, levels, scales, bits)
        return y + self.weight(m, scale=0.1) if bias else y

    def conv(self, x, n, m, size, stride=1, groups=1, gain=1.4):
        w = self.normal(
            m, n // groups, size, size, scale=gain * (n // groups * size * size) ** -0.5
        )
        return self.convolve(x, w, self.normal(m, scale=0.1), stride, groups)


class JaxGraph(Graph):
    """Collects the arrays that a model asks for. It computes on `given`, or else on zeros."""

    def __init__(self, given=None):
        import jax

        super().__init__()
        self.jax, self.jnp, self.given = jax, jax.numpy, given and iter(given)
        self.arrays, self.is_weight = [], []
        self.relu, self.relu6, self.silu, self.softmax = (
            jax.nn.relu,
            jax.nn.relu6,
            jax.nn.silu,
            jax.nn.softmax,
        )

    def take(self, array, is_weight):
        self.arrays.append(array)
        self.is_weight.append(is_weight)
        return next(self.given) if self.given else self.jnp.zeros(array.shape, array.dtype)

    def input(self, *shape):
        return self.take(self.normal(*shape), False)

    def image(self, size):
        return self.take(
            np.ascontiguousarray(self.normal(1, 3, size, size).transpose(0, 2, 3, 1)), False
        )

    def constant(self, array):
        return self.take(array, True)

    def quantized_matmul(self, x, levels, scales, bits):
        (n, m), kind = levels.shape, {8: self.jnp.int8, 4: self.jnp.int4}[bits]
        w = self.constant(levels.astype(kind)).astype(x.dtype).reshape(-1, BLOCK, m)
        return x @ (w * self.constant(scales)[:, None]).reshape(n, m)

    def convolve(self, x, w, bias, stride, groups):
        w, padding = (
            self.constant(np.ascontiguousarray(w.transpose(2, 3, 1, 0))),
            [(w.shape[2] // 2,) * 2] * 2,
        )
        layout = ("NHWC", "HWIO", "NHWC")
        y = self.jax.lax.conv_general_dilated(
            x, w, (stride,) * 2, padding, None, None, layout, groups
        )
        return y + self.constant(bias)

    def max_pool(self, x):
        padding = ((0, 0), (1, 1), (1, 1), (0, 0))
        return self.jax.lax.reduce_window(
            x, -np.inf, self.jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), padding
        )

    def mean_pool(self, x):
        return x.mean((1, 2))

    def gelu(self, x):
        return self.jax.nn.gelu(x, approximate=False)

    def layer_norm(self, x, n):
        return self.jax.nn.standardize(x, epsilon=1e-5) * self.weight(n) + self.weight(n, scale=0.1)

    def rms_norm(self, x, n):
        return x * self.jax.lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-5) * self.weight(n)


class OnnxValue:
    def __init__(self, graph, name):
        self.graph, self.name = graph, name

    def __add__(self, other):
        return self.graph.node("Add", self, other)

    def __mul__(self, other):
        return self.graph.node("Mul", self, other)

    def __matmul__(self, other):
        return self.graph.node("MatMul", self, other)

    def reshape(self, *shape):
        return self.graph.node("Reshape", self, self.graph.constant(np.array(shape, np.int64)))

    def transpose(self, *order):
        return self.graph.node("Transpose", self, perm=order)


class OnnxGraph(Graph):
    def __init__(self):
        import onnx

        super().__init__()
        self.onnx, self.nodes, self.constants, self.inputs = onnx, [], [], {}

    def node(self, op, *operands, **attributes):
        operands = [
            self.constant(np.array(x, np.float32)) if isinstance(x, float) else x for x in operands
        ]
        name = f"v{len(self.nodes)}"
        self.nodes.append(
            self.onnx.helper.make_node(op, [x.name for x in operands], [name], **attributes)
        )
        return OnnxValue(self, name)

    def serialize(self, result):
        helper, f32 = self.onnx.helper, self.onnx.TensorProto.FLOAT
        inputs = [
            helper.make_tensor_value_info(name, f32, x.shape) for name, x in self.inputs.items()
        ]
        outputs = [helper.make_tensor_value_info(result.name, f32, None)]
        graph = helper.make_graph(self.nodes, "model", inputs, outputs, self.constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()

    def input(self, *shape):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = self.normal(*shape)
        return OnnxValue(self, name)

    def image(self, size):
        return self.input(1, 3, size, size)

    def constant(self, array):
        self.constants.append(self.onnx.numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return OnnxValue(self, self.constants[-1].name)

    def quantized_matmul(self, x, levels, scales, bits):
        n, m = levels.shape
        stored = (
            (levels.T.astype(np.int16) + 2 ** (bits - 1)).astype(np.uint8).reshape(m, -1, BLOCK)
        )
        if bits == 4:
            stored = stored[..., ::2] | stored[..., 1::2] << 4
        operands = (
            x,
            self.constant(np.ascontiguousarray(stored)),
            self.constant(np.ascontiguousarray(scales.T)),
        )
        return self.node(
            "MatMulNBits", *operands, domain="com.microsoft", K=n, N=m, bits=bits, block_size=BLOCK
        )

    def convolve(self, x, w, bias, stride, groups):
        window = {"strides": [stride] * 2, "pads": [w.shape[2] // 2] * 4, "group": groups}
        return self.node("Conv", x, self.constant(w), self.constant(bias), **window)

    def max_pool(self, x):
        return self.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def mean_pool(self, x):
        return self.node("Flatten", self.node("GlobalAveragePool", x))

    def relu(self, x):
        return self.node("Relu", x)

    def relu6(self, x):
        return self.node("Clip", x, 0.0, 6.0)

    def silu(self, x):
        return x * self.node("Sigmoid", x)

    def gelu(self, x):
        return self.node("Gelu", x)

    def softmax(self, x):
        return self.node("Softmax", x, axis=-1)

    def layer_norm(self, x, n):
        return self.node("LayerNormalization", x, self.weight(n), self.weight(n, scale=0.1))

    def rms_norm(self, x, n):
        square = self.node(
            "ReduceMean", self.node("Pow", x, 2.0), self.constant(np.array([-1], np.int64))
        )
        return self.node("Div", x, self.node("Sqrt", square + 1e-5)) * self.weight(n)
