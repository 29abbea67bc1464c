// Lists the time that a program spends in each kernel and in each call of the driver. It costs so
// little that it can watch a server under load, which Nsight Compute cannot.
//
//   c++ -O2 -shared -fPIC -I $CUDA/include -L $CUDA/lib64 benches/gpu_times.cpp -lcupti -o times.so
//   CUDA_INJECTION64_PATH=$PWD/times.so FROM_SECOND=5 TO_SECOND=8 sayso bench MANIFEST
//
// It prints at TO_SECOND, which the program must outlast. Kernels of different queues overlap, so
// their shares can add up to more than the whole.
#include <cupti.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr size_t BUFFER_BYTES = 8 << 20, LINES = 24;
constexpr CUpti_ActivityKind KINDS[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                        CUPTI_ACTIVITY_KIND_DRIVER};

// All times are in nanoseconds.
struct Tally {
  uint64_t count, total, longest;
};

struct Profile {
  std::mutex mutex;
  uint64_t from;
  std::map<std::string, Tally> kernels, calls;
  std::vector<std::pair<uint64_t, uint64_t>> spans;
};

// It is never destroyed, since CUPTI may still deliver records while the program exits.
Profile& profile = *new Profile;

void add(Tally& tally, uint64_t time) {
  tally = {tally.count + 1, tally.total + time, std::max(tally.longest, time)};
}

void take(const CUpti_Activity* record) {
  if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    if (kernel.start < profile.from || kernel.end < kernel.start) return;
    add(profile.kernels[kernel.name], kernel.end - kernel.start);
    profile.spans.emplace_back(kernel.start, kernel.end);
  } else if (record->kind == CUPTI_ACTIVITY_KIND_DRIVER) {
    const auto& call = *reinterpret_cast<const CUpti_ActivityAPI*>(record);
    const char* name = "unknown";
    cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, call.cbid, &name);
    if (call.start < profile.from || call.end < call.start) return;
    add(profile.calls[name], call.end - call.start);
  }
}

void give_buffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *buffer = static_cast<uint8_t*>(malloc(BUFFER_BYTES)), *bytes = BUFFER_BYTES, *most_records = 0;
}

void take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t bytes) {
  const std::lock_guard lock(profile.mutex);
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, bytes, &record) == CUPTI_SUCCESS) take(record);
  free(buffer);
}

void print(const std::map<std::string, Tally>& tallies, double whole) {
  std::vector<std::pair<std::string, Tally>> lines(tallies.begin(), tallies.end());
  std::sort(lines.begin(), lines.end(),
            [](const auto& a, const auto& b) { return a.second.total > b.second.total; });
  lines.resize(std::min(lines.size(), LINES));
  for (const auto& [name, tally] : lines) {
    fprintf(stderr, "%5.1f%% %8lu x %8.1f us, at most %8.1f  %.70s\n", 100 * tally.total / whole,
            tally.count, 1e-3 * tally.total / tally.count, 1e-3 * tally.longest, name.c_str());
  }
}

void report() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  const std::lock_guard lock(profile.mutex);
  if (profile.spans.empty()) return;
  std::sort(profile.spans.begin(), profile.spans.end());
  uint64_t busy = 0, until = 0;
  for (const auto& [start, end] : profile.spans) {
    busy += std::max(end, until) - std::max(start, until);
    until = std::max(end, until);
  }
  const double whole = until - profile.spans[0].first;
  fprintf(stderr, "A kernel runs for %.1f%% of %.2f s.\n", 100 * busy / whole, 1e-9 * whole);
  print(profile.kernels, whole);
  fprintf(stderr, "Calls of the driver:\n");
  print(profile.calls, whole);
}

}  // namespace

extern "C" int InitializeInjection() {
  const auto setting = [](const char* name) { return getenv(name) ? atof(getenv(name)) : 0.0; };
  cuptiGetTimestamp(&profile.from);
  profile.from += uint64_t(1e9 * setting("FROM_SECOND"));
  cuptiActivityRegisterCallbacks(give_buffer, take_buffer);
  for (const auto kind : KINDS) cuptiActivityEnable(kind);
  std::thread([length = std::chrono::duration<double>(setting("TO_SECOND"))] {
    std::this_thread::sleep_for(length);
    for (const auto kind : KINDS) cuptiActivityDisable(kind);
    report();
  }).detach();
  return 1;
}
