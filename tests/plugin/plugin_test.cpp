// Creates, clones, serialises and runs both plugins as TensorRT would, against plain loops.
// It needs TensorRT's headers, and not its libraries. It exits with 77 where it was built for a GPU and finds none.
#include <NvInferRuntime.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <random>
#include <string>
#include <vector>

using namespace nvinfer1;

#if NV_TENSORRT_MAJOR >= 10
extern "C" IPluginCreatorInterface* const* getCreators(int32_t& count);
using Extent = int64_t;
#else
extern "C" IPluginCreator* const* getPluginCreators(int32_t& count);
#define getCreators getPluginCreators
using Extent = int32_t;
#endif

#define REQUIRE(condition) \
    if (!(condition)) std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::exit(1)

// TensorRT's arithmetic on dimensions, for constants alone.
struct Constant : IDimensionExpr {
    struct Value : apiv::VDimensionExpr {
        Extent value;
        bool isConstant() const override { return true; }
        Extent getConstantValue() const override { return value; }
        bool isSizeTensor() const { return false; }
    } own;
    explicit Constant(Extent value) { own.value = value, mImpl = &own; }
};

struct Arithmetic : IExprBuilder {
    struct Operations : apiv::VExprBuilder {
        std::deque<Constant> made;
        const IDimensionExpr* constant(Extent value) override { return &made.emplace_back(value); }
        const IDimensionExpr* operation(DimensionOperation op, const IDimensionExpr& a, const IDimensionExpr& b) override {
            REQUIRE(op == DimensionOperation::kSUB);
            return constant(a.getConstantValue() - b.getConstantValue());
        }
        const IDimensionExpr* declareSizeTensor(int32_t, const IDimensionExpr&, const IDimensionExpr&) { return nullptr; }
    } own;
    Arithmetic() { mImpl = &own; }
};

// [batch, channels, side, side], stored channels last where both the host and the device can reach it.
template <typename T>
struct Tensor {
    int batch, channels, side;
    T* values;

    Tensor(int batch, int channels, int side) : batch(batch), channels(channels), side(side) {
        static std::mt19937 random;
        std::normal_distribution<float> normal;
        REQUIRE(cudaMallocManaged(reinterpret_cast<void**>(&values), size() * sizeof(T)) == cudaSuccess);
        for (int i = 0; i < size(); ++i) values[i] = T(normal(random));
    }
    Tensor(const Tensor&) = delete;
    ~Tensor() { cudaFree(values); }

    int size() const { return batch * side * side * channels; }
    double at(int n, int y, int x, int c) const { return float(values[((n * side + y) * side + x) * channels + c]); }
    PluginTensorDesc description() const {
        const bool half = sizeof(T) == 2;
        return {Dims{4, {batch, channels, side, side}}, half ? DataType::kHALF : DataType::kFLOAT,
                half ? TensorFormat::kHWC8 : TensorFormat::kHWC, 1};
    }
};

// A plugin that has been through all that building and loading an engine does to it.
IPluginV2DynamicExt* loaded(const std::string& name) {
    int32_t count = 0;
    const auto* creators = getCreators(count);
    IPluginCreator* creator = nullptr;
    for (int i = 0; i < count; ++i) {
        if (name == static_cast<IPluginCreator*>(creators[i])->getPluginName()) creator = static_cast<IPluginCreator*>(creators[i]);
    }
    REQUIRE(creator && creator->getPluginVersion() == std::string("1"));
    creator->setPluginNamespace("space");
    IPluginV2* created = creator->createPlugin("node", creator->getFieldNames());
    IPluginV2* cloned = created->clone();
    created->destroy();
    REQUIRE(cloned->getPluginNamespace() == std::string("space"));
    std::vector<char> bytes(cloned->getSerializationSize());
    cloned->serialize(bytes.data());
    cloned->destroy();
    auto* plugin = static_cast<IPluginV2DynamicExt*>(creator->deserializePlugin("node", bytes.data(), bytes.size()));
    REQUIRE(plugin && name == plugin->getPluginType() && plugin->getNbOutputs() == 1 && plugin->initialize() == 0);
    return plugin;
}

// Checks the plugin's account of its output and formats, runs it, and returns `enqueue`'s status.
template <typename T>
int run(const std::string& name, const Tensor<T>& first, PluginTensorDesc second, const void* values, Tensor<T>& out) {
    IPluginV2DynamicExt* plugin = loaded(name);
    PluginTensorDesc tensors[] = {first.description(), second, out.description()};
    Arithmetic arithmetic;
    DimsExprs shapes[2];
    for (int i = 0; i < 2; ++i) {
        shapes[i].nbDims = tensors[i].dims.nbDims;
        for (int d = 0; d < shapes[i].nbDims; ++d) shapes[i].d[d] = arithmetic.constant(tensors[i].dims.d[d]);
    }
    const DimsExprs shape = plugin->getOutputDimensions(0, shapes, 2, arithmetic);
    REQUIRE(shape.nbDims == 4);
    for (int d = 0; d < 4; ++d) REQUIRE(shape.d[d]->getConstantValue() == tensors[2].dims.d[d]);
    const DataType types[] = {tensors[0].type, tensors[1].type};
    REQUIRE(plugin->getOutputDataType(0, types, 2) == tensors[2].type);
    for (int i = 0; i < 3; ++i) REQUIRE(plugin->supportsFormatCombination(i, tensors, 2, 1));
    PluginTensorDesc planar[] = {tensors[0], tensors[1], tensors[2]};
    planar[0].format = TensorFormat::kLINEAR;
    REQUIRE(!plugin->supportsFormatCombination(0, planar, 2, 1));

    static cudaStream_t stream;
    if (!stream) REQUIRE(cudaStreamCreate(&stream) == cudaSuccess);
    const void* inputs[] = {first.values, values};
    void* outputs[] = {out.values};
    const int status = plugin->enqueue(tensors, tensors + 2, inputs, outputs, nullptr, stream);
    REQUIRE(cudaStreamSynchronize(stream) == cudaSuccess);
    plugin->terminate();
    plugin->destroy();
    return status;
}

template <typename T>
bool is_close(double value, double expected) {  // false for NaN
    return std::fabs(value - expected) <= (sizeof(T) == 2 ? 1e-3 : 2e-5) * (1 + std::fabs(expected));
}

template <typename T>
void test_correlation(int batch, int channels, int side, int kernel_side) {
    Tensor<T> search(batch, channels, side), kernels(batch, channels, kernel_side);
    Tensor<T> out(batch, channels, side - kernel_side + 1);
    REQUIRE(run("DepthwiseCorrelation", search, kernels.description(), kernels.values, out) == 0);
    for (int i = 0; i < out.size(); ++i) {
        const int c = i % channels, x = i / channels % out.side, y = i / channels / out.side % out.side;
        const int n = i / channels / out.side / out.side;
        double sum = 0;
        for (int row = 0; row < kernel_side; ++row) {
            for (int column = 0; column < kernel_side; ++column) {
                sum += search.at(n, y + row, x + column, c) * kernels.at(n, row, column, c);
            }
        }
        REQUIRE(is_close<T>(out.at(n, y, x, c), sum));
    }
}

template <typename T>
void test_softmax_pool(int batch, int channels, int side) {
    Tensor<T> t(batch, channels, side), out(batch, channels, 1);
    Tensor<float> weight(1, channels, 1);
    const PluginTensorDesc vector = {Dims{1, {channels}}, DataType::kFLOAT, TensorFormat::kLINEAR, 1};
    REQUIRE(run("SoftmaxPool", t, vector, weight.values, out) == 0);
    for (int n = 0; n < batch; ++n) {
        std::vector<double> sums(channels);
        double total = 0;
        for (int p = 0; p < side * side; ++p) {
            double logit = 0;
            for (int c = 0; c < channels; ++c) logit += t.at(n, p / side, p % side, c) * weight.values[c];
            total += std::exp(logit);
            for (int c = 0; c < channels; ++c) sums[c] += std::exp(logit) * t.at(n, p / side, p % side, c);
        }
        for (int c = 0; c < channels; ++c) REQUIRE(is_close<T>(out.at(n, 0, 0, c), sums[c] / total));
    }
}

template <typename T>
void test_all() {
    test_correlation<T>(1, 136, 29, 5);
    test_correlation<T>(2, 192, 15, 3);
    test_correlation<T>(3, 8, 5, 5);
    test_softmax_pool<T>(1, 128, 31);
    test_softmax_pool<T>(3, 32, 13);
    test_softmax_pool<T>(2, 24, 1);

    Tensor<T> search(1, 8, 9), kernels(1, 8, 4), out(1, 8, 6);  // no kernel takes this side
    REQUIRE(run("DepthwiseCorrelation", search, kernels.description(), kernels.values, out) != 0);
}

int main() {
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || !gpus) return 77;
    test_all<float>();
    test_all<__half>();
}
