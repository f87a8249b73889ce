#include "engine/sandbox/child/confine.h"

#include <errno.h>
#include <linux/futex.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <unistd.h>

#include "engine/base/dumps.h"
#include "engine/base/dynamic.h"
#include "engine/sandbox/protocol.h"

#define SECCOMP_FUNCTIONS(X) \
    X(seccomp_init) X(seccomp_attr_set) X(seccomp_rule_add_array) X(seccomp_load) X(seccomp_release)
DYNAMIC_DECLARE(seccomp, SECCOMP_FUNCTIONS);
DYNAMIC_DEFINE(seccomp, SECCOMP_FUNCTIONS, "libseccomp.so.2", "libseccomp2");

enum {
    NICENESS = 10,
    PROGRAM_BYTES = 256 << 20, /* of address space, with its libraries */
};

struct rule {
    int call;
    struct scmp_arg_cmp condition; /* none if zero */
};

#define ON_CHANNEL                                              \
    {                                                           \
        .arg = 0, .op = SCMP_CMP_EQ, .datum_a = SANDBOX_CHANNEL \
    }
#define NOT_EXECUTABLE                                                         \
    {                                                                          \
        .arg = 2, .op = SCMP_CMP_MASKED_EQ, .datum_a = PROT_EXEC, .datum_b = 0 \
    }

/* x86-64 and aarch64 have each of these, and glibc uses the same on both. */
static const struct rule rules[] = {
    {.call = SCMP_SYS(read), .condition = ON_CHANNEL},
    {.call = SCMP_SYS(write), .condition = ON_CHANNEL},
    {.call = SCMP_SYS(mmap), .condition = NOT_EXECUTABLE},
    {.call = SCMP_SYS(mprotect), .condition = NOT_EXECUTABLE},
    {.call = SCMP_SYS(brk)},
    {.call = SCMP_SYS(mremap)},
    {.call = SCMP_SYS(munmap)},
    {.call = SCMP_SYS(madvise), .condition = {.arg = 2, .op = SCMP_CMP_EQ, .datum_a = MADV_DONTNEED}},
    {.call = SCMP_SYS(clock_gettime)}, /* where the vDSO cannot answer */
    {.call = SCMP_SYS(sysinfo)},       /* qsort asks how much memory there is */
    /* pthread_once ends with this, though nobody waits. */
    {.call = SCMP_SYS(futex), .condition = {.arg = 1, .op = SCMP_CMP_EQ, .datum_a = FUTEX_WAKE_PRIVATE}},
    {.call = SCMP_SYS(restart_syscall)},
    {.call = SCMP_SYS(exit_group)},
#if SANDBOX_IS_SANITIZED
    {.call = SCMP_SYS(write)},
    {.call = SCMP_SYS(madvise)},
    {.call = SCMP_SYS(futex)},
    {.call = SCMP_SYS(getpid)},
    {.call = SCMP_SYS(gettid)},
    {.call = SCMP_SYS(gettimeofday)},
    {.call = SCMP_SYS(rt_sigprocmask)},
    {.call = SCMP_SYS(sched_yield)},
    {.call = SCMP_SYS(sigaltstack)},
#endif
};

/* Returns a negative errno, as libseccomp does. */
static int load_rules(scmp_filter_ctx filter)
{
    int problem = seccomp.seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
    for (size_t i = 0; i < COUNT_OF(rules) && !problem; i++)
        problem = seccomp.seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, rules[i].call,
                                                 rules[i].condition.op ? 1 : 0, &rules[i].condition);
    return problem ? problem : seccomp.seccomp_load(filter);
}

static int filter_system_calls(struct error *error)
{
    scmp_filter_ctx filter = seccomp.seccomp_init(SCMP_ACT_KILL_PROCESS);
    if (!filter)
        return error_set(error, ERROR_FAILED, "this kernel has no seccomp filters");
    int problem = load_rules(filter);
    seccomp.seccomp_release(filter);
    errno = -problem;
    return problem ? error_from_errno(error, "cannot install a seccomp filter") : 0;
}

/* Lua's allocator keeps the exact limit. This one holds whatever happens, and so leaves room for malloc's
 * overhead and for values on their way in and out. A sanitizer maps terabytes. */
static int limit_memory(const struct sandbox_limits *limits, struct error *error)
{
    const rlim_t huge = (rlim_t)1 << 48;
    rlim_t bytes =
        4 * MIN_OF(limits->memory_bytes, huge) + 8 * MIN_OF(limits->output_bytes, huge) + PROGRAM_BYTES;
    struct rlimit limit;
    if (SANDBOX_IS_SANITIZED)
        return 0;
    if (getrlimit(RLIMIT_AS, &limit) != 0)
        return error_from_errno(error, "cannot read the limit on memory");
    limit.rlim_cur = limit.rlim_max = MIN_OF(limit.rlim_cur, bytes);
    return setrlimit(RLIMIT_AS, &limit) == 0 ? 0 : error_from_errno(error, "cannot limit memory");
}

int sandbox_confine(const struct sandbox_limits *limits, struct error *error)
{
    dumps_forbid();
    int status = dynamic_load(&seccomp_library, error);
    if (!status)
        status = limit_memory(limits, error);
    if (status)
        return status;
    (void)!nice(NICENESS);
    return filter_system_calls(error);
}
