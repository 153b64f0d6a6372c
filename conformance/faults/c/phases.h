/* The phases of a kernel, which all the plugin's ops share. */
#ifndef TENON_CONFORMANCE_FAULTS_C_PHASES_H_
#define TENON_CONFORMANCE_FAULTS_C_PHASES_H_

#include "compute.h"
#include "tenon/plugin.h"

/* The kernel that runs `*compute`, which must outlive it. */
tn_kernel KernelFor(Compute* const* compute);

#endif /* TENON_CONFORMANCE_FAULTS_C_PHASES_H_ */
