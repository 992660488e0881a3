"""The two operations that a plan's graphs hold as single nodes."""

DOMAIN = "siamfda"
OPSET = 17
IR_VERSION = 8  # the newest that TensorRT 8.6 parses

# (search [N, C, H, W], template [N, C, K, K]) -> [N, C, H - K + 1, W - K + 1]
CORRELATION = "DepthwiseCorrelation"
# (t [N, C, H, W], weight [C]) -> [N, C, 1, 1]: the sum over positions of softmax(weight · t) · t
SOFTMAX_POOL = "SoftmaxPool"

PLUGIN_VERSION = "1"
PLUGIN_NAMESPACE = ""
