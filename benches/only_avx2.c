// Hides AVX-512, VNNI and AMX from a program, so that a peer without such a setting runs as it
// would on a processor that has only AVX2. It needs Linux and the processor flag `cpuid_fault`.
//
//   cc -O2 -shared -fPIC benches/only_avx2.c -o only_avx2.so
//   LD_PRELOAD=$PWD/only_avx2.so benches/compare cpu MANIFEST
#define _GNU_SOURCE
#include <asm/prctl.h>
#include <cpuid.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// The bits of leaf 7 that stand for those instructions.
static const unsigned HIDDEN_B = 0xdc230000, HIDDEN_C = 0x00005842, HIDDEN_D = 0x03c0010c;

static long allow_cpuid(int is_allowed) {
  return syscall(SYS_arch_prctl, ARCH_SET_CPUID, is_allowed);
}

// While it is not allowed, the instruction faults, and this answers in its place.
static void answer(int number, siginfo_t* info, void* context) {
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  if (info->si_code != SI_KERNEL || memcmp((void*)registers[REG_RIP], "\x0f\xa2", 2)) {
    signal(number, SIG_DFL);
    return;
  }
  const unsigned leaf = registers[REG_RAX], subleaf = registers[REG_RCX];
  unsigned a, b, c, d;
  allow_cpuid(1);
  __cpuid_count(leaf, subleaf, a, b, c, d);
  allow_cpuid(0);
  if (leaf == 7 && subleaf == 0) b &= ~HIDDEN_B, c &= ~HIDDEN_C, d &= ~HIDDEN_D;
  if (leaf == 7 && subleaf == 1) a = d = 0;
  registers[REG_RAX] = a, registers[REG_RBX] = b, registers[REG_RCX] = c, registers[REG_RDX] = d;
  registers[REG_RIP] += 2;
}

__attribute__((constructor)) static void begin(void) {
  const struct sigaction action = {.sa_sigaction = answer, .sa_flags = SA_SIGINFO};
  if (sigaction(SIGSEGV, &action, NULL) || allow_cpuid(0)) {
    perror("only_avx2");
    exit(1);
  }
}
