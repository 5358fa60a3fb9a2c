"""Published architectures. Each is a function of a graph, which gives it inputs and weights."""

MODELS = {}


def model(make):
    MODELS[make.__name__] = make
    return make


def encoder(g, batch, tokens, width, heads, layers):
    x = g.input(batch, tokens, width)
    for _ in range(layers):
        h = g.layer_norm(x, width)
        q, k, v = (g.dense(h, width, width).reshape(batch, tokens, heads, -1) for _ in range(3))
        scores = (q.transpose(0, 2, 1, 3) @ k.transpose(0, 2, 3, 1)) * (width // heads) ** -0.5
        mixed = (g.softmax(scores) @ v.transpose(0, 2, 1, 3)).transpose(0, 2, 1, 3)
        x = x + g.dense(mixed.reshape(batch, tokens, width), width, width)
        x = x + g.dense(g.gelu(g.dense(g.layer_norm(x, width), width, 4 * width)), 4 * width, width)
    return x


def decoder_step(
    g, bits, width=576, hidden=1536, heads=9, shared_heads=3, layers=30, context=256, words=49152
):
    """One token of SmolLM2-135M. The cache is an input, and is not updated."""
    x, size = g.input(1, width), width // heads
    for _ in range(layers):
        keys, values = g.input(shared_heads, context, size), g.input(shared_heads, context, size)
        q = g.dense(g.rms_norm(x, width), width, width, False, bits).reshape(shared_heads, -1, size)
        mixed = g.softmax((q @ keys.transpose(0, 2, 1)) * size**-0.5) @ values
        x = x + g.dense(mixed.reshape(1, width), width, width, False, bits)
        h = g.rms_norm(x, width)
        h = g.silu(g.dense(h, width, hidden, False, bits)) * g.dense(h, width, hidden, False, bits)
        x = x + g.dense(h, hidden, width, False, bits)
    return g.dense(g.rms_norm(x, width), width, words, False, bits)


@model
def policy_mlp(g):
    x = g.silu(g.dense(g.input(1, 48), 48, 256))
    return g.dense(g.silu(g.dense(g.silu(g.dense(x, 256, 128)), 128, 128)), 128, 12)


@model
def minilm_query(g):
    return encoder(g, 1, 12, 384, 12, 6)


@model
def minilm_batch(g):
    return encoder(g, 8, 128, 384, 12, 6)


@model
def bert_base(g):
    return encoder(g, 1, 128, 768, 12, 12)


@model
def whisper_tiny_encoder(g):
    return encoder(g, 1, 1500, 384, 6, 4)


@model
def resnet_50(g):
    x, n = g.max_pool(g.relu(g.conv(g.image(224), 3, 64, 7, 2))), 64
    for m, blocks in ((64, 3), (128, 4), (256, 6), (512, 3)):
        for block in range(blocks):
            stride = 2 if block == 0 and m > 64 else 1
            y = g.relu(g.conv(g.relu(g.conv(x, n, m, 1)), m, m, 3, stride))
            y = g.conv(y, m, 4 * m, 1, gain=0.3)
            x, n = g.relu(y + (x if block else g.conv(x, n, 4 * m, 1, stride))), 4 * m
    return g.dense(g.mean_pool(x), n, 1000)


@model
def mobilenet_v2(g):
    x, n = g.relu6(g.conv(g.image(224), 3, 32, 3, 2)), 32
    stages = (
        (1, 16, 1, 1),
        (6, 24, 2, 2),
        (6, 32, 3, 2),
        (6, 64, 4, 2),
        (6, 96, 3, 1),
        (6, 160, 3, 2),
        (6, 320, 1, 1),
    )
    for expansion, m, blocks, first_stride in stages:
        for block in range(blocks):
            wide, stride = n * expansion, 1 if block else first_stride
            y = g.relu6(g.conv(x, n, wide, 1)) if expansion > 1 else x
            y = g.conv(g.relu6(g.conv(y, wide, wide, 3, stride, wide)), wide, m, 1, gain=1.0)
            x, n = x + y if block else y, m
    return g.dense(g.mean_pool(g.relu6(g.conv(x, n, 1280, 1))), 1280, 1000)


@model
def decode_f32(g):
    return decoder_step(g, None)


@model
def decode_int8(g):
    return decoder_step(g, 8)


@model
def decode_int4(g):
    return decoder_step(g, 4)
