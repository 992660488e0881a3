// TensorRT plugins for the two fused operations. IPluginV2DynamicExt is the one interface that 8.6, 10 and 11
// all have. Neither plugin has any state: each reads its shapes from its tensors.
#include <NvInferRuntime.h>

#include <new>
#include <string>

#include "launch.h"

namespace siamfda {
namespace {

using namespace nvinfer1;

constexpr const char* kVersion = "1";

bool is_channels_last(const PluginTensorDesc& tensor) {
    return (tensor.type == DataType::kHALF && tensor.format == TensorFormat::kHWC8) ||
           (tensor.type == DataType::kFLOAT && tensor.format == TensorFormat::kHWC);
}

struct Correlation {
    static constexpr const char* name = "DepthwiseCorrelation";
    static constexpr bool second_input_is_weights = false;

    static const IDimensionExpr* side(const DimsExprs* inputs, IExprBuilder& builder) {
        const auto* overhang = builder.operation(DimensionOperation::kSUB, *inputs[1].d[2], *builder.constant(1));
        return builder.operation(DimensionOperation::kSUB, *inputs[0].d[2], *overhang);
    }

    static cudaError_t launch(const PluginTensorDesc* in, const void* const* inputs, void* out, cudaStream_t stream) {
        const auto& search = in[0].dims.d;
        return launch_correlation(in[0].type == DataType::kHALF, inputs[0], inputs[1], out, search[0], search[2],
                                  in[1].dims.d[2], search[1], stream);
    }
};

struct SoftmaxPool {
    static constexpr const char* name = "SoftmaxPool";
    static constexpr bool second_input_is_weights = true;

    static const IDimensionExpr* side(const DimsExprs*, IExprBuilder& builder) { return builder.constant(1); }

    static cudaError_t launch(const PluginTensorDesc* in, const void* const* inputs, void* out, cudaStream_t stream) {
        const auto& t = in[0].dims.d;
        return launch_softmax_pool(in[0].type == DataType::kHALF, inputs[0], static_cast<const float*>(inputs[1]), out,
                                   t[0], t[2] * t[3], t[1], stream);
    }
};

template <typename Operation>
class Plugin final : public IPluginV2DynamicExt {
public:
    explicit Plugin(std::string space) : space_(std::move(space)) {}

    DimsExprs getOutputDimensions(int32_t, const DimsExprs* inputs, int32_t, IExprBuilder& builder) noexcept override {
        DimsExprs output = inputs[0];
        output.d[2] = output.d[3] = Operation::side(inputs, builder);
        return output;
    }

    DataType getOutputDataType(int32_t, const DataType* inputs, int32_t) const noexcept override { return inputs[0]; }

    bool supportsFormatCombination(int32_t position, const PluginTensorDesc* tensors, int32_t, int32_t) noexcept override {
        const PluginTensorDesc& tensor = tensors[position];
        if (position == 1 && Operation::second_input_is_weights) {
            return tensor.type == DataType::kFLOAT && tensor.format == TensorFormat::kLINEAR;
        }
        return is_channels_last(tensor) && tensor.type == tensors[0].type;
    }

    int32_t enqueue(const PluginTensorDesc* in, const PluginTensorDesc*, const void* const* inputs, void* const* outputs,
                    void*, cudaStream_t stream) noexcept override {
        return Operation::launch(in, inputs, outputs[0], stream);
    }

    void configurePlugin(const DynamicPluginTensorDesc*, int32_t, const DynamicPluginTensorDesc*, int32_t) noexcept override {}
    size_t getWorkspaceSize(const PluginTensorDesc*, int32_t, const PluginTensorDesc*, int32_t) const noexcept override { return 0; }
    IPluginV2DynamicExt* clone() const noexcept override { return new (std::nothrow) Plugin(space_); }
    const char* getPluginType() const noexcept override { return Operation::name; }
    const char* getPluginVersion() const noexcept override { return kVersion; }
    const char* getPluginNamespace() const noexcept override { return space_.c_str(); }
    void setPluginNamespace(const char* space) noexcept override { space_ = space; }
    int32_t getNbOutputs() const noexcept override { return 1; }
    int32_t initialize() noexcept override { return 0; }
    void terminate() noexcept override {}
    void destroy() noexcept override { delete this; }
    size_t getSerializationSize() const noexcept override { return 0; }
    void serialize(void*) const noexcept override {}

private:
    std::string space_;
};

template <typename Operation>
class Creator final : public IPluginCreator {
public:
    const char* getPluginName() const noexcept override { return Operation::name; }
    const char* getPluginVersion() const noexcept override { return kVersion; }
    const char* getPluginNamespace() const noexcept override { return space_.c_str(); }
    void setPluginNamespace(const char* space) noexcept override { space_ = space; }
    const PluginFieldCollection* getFieldNames() noexcept override { return &no_fields_; }
    IPluginV2* createPlugin(const char*, const PluginFieldCollection*) noexcept override { return make(); }
    IPluginV2* deserializePlugin(const char*, const void*, size_t) noexcept override { return make(); }

private:
    IPluginV2* make() const { return new (std::nothrow) Plugin<Operation>(space_); }

    PluginFieldCollection no_fields_{};
    std::string space_;
};

template <typename Interface>
Interface* const* creators(int32_t& count) {
    static Creator<Correlation> correlation;
    static Creator<SoftmaxPool> softmax_pool;
    static Interface* const all[] = {&correlation, &softmax_pool};
    count = 2;
    return all;
}

}  // namespace
}  // namespace siamfda

// What IPluginRegistry::loadLibrary looks for. With these, the library need not link against TensorRT.
extern "C" void setLoggerFinder(nvinfer1::ILoggerFinder*) {}

#if NV_TENSORRT_MAJOR >= 10
extern "C" nvinfer1::IPluginCreatorInterface* const* getCreators(int32_t& count) {
    return siamfda::creators<nvinfer1::IPluginCreatorInterface>(count);
}
#else
extern "C" nvinfer1::IPluginCreator* const* getPluginCreators(int32_t& count) {
    return siamfda::creators<nvinfer1::IPluginCreator>(count);
}
#endif
