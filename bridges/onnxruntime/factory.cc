// The library's two exports, and the factory through which ONNX Runtime makes providers.
#include <memory>
#include <tuple>

#include "bridges/onnxruntime/ort.h"
#include "bridges/onnxruntime/provider.h"

namespace tenon::bridge {
namespace {

// Tenon's devices are named by an option, and every tensor crosses in host memory. So the provider
// is listed once, with the processor.
OrtStatus* ListDevices(OrtEpFactory* factory, const OrtHardwareDevice* const* hardware,
                       size_t num_hardware, OrtEpDevice** devices, size_t room,
                       size_t* count) noexcept {
  *count = 0;
  return Guard([&] {
    for (size_t i = 0; i < num_hardware && *count == 0 && room > 0; ++i) {
      if (Api().HardwareDevice_Type(hardware[i]) != OrtHardwareDeviceType_CPU) continue;
      CheckOrt(Api().GetEpApi()->CreateEpDevice(factory, hardware[i], nullptr, nullptr, devices));
      *count = 1;
    }
  });
}

// A callback whose last argument receives an object, or a count of them, and which gives none.
constexpr auto kGivesNone = [](auto... arguments) noexcept -> OrtStatus* {
  *std::get<sizeof...(arguments) - 1>(std::tie(arguments...)) = {};
  return nullptr;
};
constexpr auto kDoesNothing = [](auto...) noexcept -> OrtStatus* { return nullptr; };

// Some versions of ONNX Runtime call these "optional" callbacks without testing them for null.
void OfferNoExtras(OrtEpFactory& factory) {
  factory.ValidateCompiledModelCompatibilityInfo =
      [](OrtEpFactory*, const OrtHardwareDevice* const*, size_t, const char*,
         OrtCompiledModelCompatibility* result) noexcept -> OrtStatus* {
    *result = OrtCompiledModelCompatibility_EP_NOT_APPLICABLE;
    return nullptr;
  };
  factory.CreateAllocator = kGivesNone;
  factory.ReleaseAllocator = [](OrtEpFactory*, OrtAllocator*) noexcept {};
  factory.CreateDataTransfer = kGivesNone;
  factory.IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
  factory.CreateSyncStreamForDevice = kGivesNone;
  factory.GetHardwareDeviceIncompatibilityDetails = kDoesNothing;
  factory.CreateExternalResourceImporterForDevice = kGivesNone;
  factory.GetNumCustomOpDomains = kGivesNone;
  factory.GetCustomOpDomains = kDoesNothing;
}

OrtEpFactory MakeFactory() {
  OrtEpFactory factory{};
  factory.ort_version_supported = kApiVersion;
  factory.GetName = [](const OrtEpFactory*) noexcept { return kProviderName; };
  factory.GetVendor = [](const OrtEpFactory*) noexcept { return "Tenon"; };
  factory.GetVendorId = [](const OrtEpFactory*) noexcept { return uint32_t{0}; };
  factory.GetVersion = [](const OrtEpFactory*) noexcept { return tn_version(); };
  factory.GetSupportedDevices = ListDevices;
  factory.CreateEp = [](OrtEpFactory*, const OrtHardwareDevice* const*,
                        const OrtKeyValuePairs* const*, size_t, const OrtSessionOptions* session,
                        const OrtLogger* logger, OrtEp** provider) noexcept {
    return Guard([&] { *provider = std::make_unique<Provider>(session, logger).release(); });
  };
  factory.ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
    delete static_cast<Provider*>(provider);
  };
  OfferNoExtras(factory);
  return factory;
}

}  // namespace
}  // namespace tenon::bridge

extern "C" {

TN_EXPORT OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                       const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                       size_t room, size_t* count) {
  namespace bridge = tenon::bridge;
  *count = 0;
  if (!bridge::OpenApi(*base)) {
    return base->GetApi(1)->CreateStatus(ORT_FAIL,
                                         "Tenon's provider needs ONNX Runtime 1.24 or later");
  }
  return bridge::Guard([&] {
    if (room == 0) throw tenon::Error(TN_INVALID, "there is no room for Tenon's factory");
    factories[0] = new OrtEpFactory(bridge::MakeFactory());
    *count = 1;
  });
}

TN_EXPORT OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete factory;
  return nullptr;
}

}  // extern "C"
