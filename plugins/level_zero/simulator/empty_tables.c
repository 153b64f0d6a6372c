/* Older loaders refuse a driver unless it exports a getter for each of these tables. */

#define TENON_EMPTY_TABLE(getter)                                                              \
  __attribute__((visibility("default"))) int getter##ProcAddrTable(int version, void* table) { \
    (void)version;                                                                             \
    (void)table;                                                                               \
    return 0;                                                                                  \
  }

TENON_EMPTY_TABLE(zeGetImage)
TENON_EMPTY_TABLE(zeGetEventPool)
TENON_EMPTY_TABLE(zeGetEvent)
TENON_EMPTY_TABLE(zeGetModule)
TENON_EMPTY_TABLE(zeGetModuleBuildLog)
TENON_EMPTY_TABLE(zeGetKernel)
TENON_EMPTY_TABLE(zeGetSampler)
TENON_EMPTY_TABLE(zeGetPhysicalMem)
TENON_EMPTY_TABLE(zeGetVirtualMem)
TENON_EMPTY_TABLE(zesGetDriver)
TENON_EMPTY_TABLE(zesGetDevice)
TENON_EMPTY_TABLE(zesGetScheduler)
TENON_EMPTY_TABLE(zesGetPerformanceFactor)
TENON_EMPTY_TABLE(zesGetPower)
TENON_EMPTY_TABLE(zesGetFrequency)
TENON_EMPTY_TABLE(zesGetEngine)
TENON_EMPTY_TABLE(zesGetStandby)
TENON_EMPTY_TABLE(zesGetFirmware)
TENON_EMPTY_TABLE(zesGetMemory)
TENON_EMPTY_TABLE(zesGetFabricPort)
TENON_EMPTY_TABLE(zesGetTemperature)
TENON_EMPTY_TABLE(zesGetPsu)
TENON_EMPTY_TABLE(zesGetFan)
TENON_EMPTY_TABLE(zesGetLed)
TENON_EMPTY_TABLE(zesGetRas)
TENON_EMPTY_TABLE(zesGetDiagnostics)
TENON_EMPTY_TABLE(zetGetDevice)
TENON_EMPTY_TABLE(zetGetContext)
TENON_EMPTY_TABLE(zetGetCommandList)
TENON_EMPTY_TABLE(zetGetModule)
TENON_EMPTY_TABLE(zetGetKernel)
TENON_EMPTY_TABLE(zetGetMetricGroup)
TENON_EMPTY_TABLE(zetGetMetric)
TENON_EMPTY_TABLE(zetGetMetricStreamer)
TENON_EMPTY_TABLE(zetGetMetricQueryPool)
TENON_EMPTY_TABLE(zetGetMetricQuery)
TENON_EMPTY_TABLE(zetGetTracerExp)
TENON_EMPTY_TABLE(zetGetDebug)
