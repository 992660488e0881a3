// The part of the emulated driver that driver.py cannot write in Python.
#pragma once
#include <map>
#include <tuple>

#include "cuda_fp16.h"

namespace host {

// For each kernel, what copies its arguments out of cuLaunchKernel's array.
inline std::map<void*, std::function<Thread(void**)>> binders;

template <typename... Arguments>
bool enrol(void (*kernel)(Arguments...)) {
    binders[reinterpret_cast<void*>(kernel)] = [kernel](void** next) -> Thread {
        std::tuple<Arguments...> values{*static_cast<Arguments*>(*next++)...};
        return [=] { std::apply(kernel, values); };
    };
    return true;
}

}  // namespace host

extern "C" host::Thread* bind_kernel(void* kernel, void** arguments) {
    return new host::Thread(host::binders.at(kernel)(arguments));
}

extern "C" void run_kernel(host::Thread* thread, unsigned blocks, unsigned batch, unsigned threads, bool together) {
    host::run_grid(*thread, blocks, batch, threads, together);
}

// The one symbol through which cuda-bindings finds every driver function.
extern "C" {
void* (*find_function)(const char*);
int cuGetProcAddress_v2(const char* name, void** function, int, unsigned long long, void*) {
    *function = find_function(name);
    return 0;
}
}

// All that cuDNN's frontend needs of cuDNN to validate a graph.
extern "C" size_t cudnnGetVersion() { return 91900; }
