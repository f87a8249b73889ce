#include "operators/confidential/totals.h"

static int64_t power_of_ten(uint64_t exponent)
{
    int64_t power = 1;
    while (exponent-- > 0)
        power *= 10;
    return power;
}

/* Providers may differ in their decimals. */
static bool rescale(struct total *total, uint64_t decimals)
{
    int64_t factor = power_of_ten(decimals - total->decimals);
    total->decimals = decimals;
    return !__builtin_mul_overflow(total->sum, factor, &total->sum);
}

bool total_add(struct total *total, struct total other)
{
    uint64_t decimals = MAX_OF(total->decimals, other.decimals);
    total->count += other.count;
    return rescale(total, decimals) && rescale(&other, decimals) &&
           !__builtin_add_overflow(total->sum, other.sum, &total->sum);
}

double total_as_float(const struct total *total, const struct spate_seal *seal)
{
    double sum = (double)total->sum / (double)power_of_ten(total->decimals);
    return seal->form == SEAL_AVERAGE ? sum / (double)MAX_OF(total->count, 1) : sum;
}

int total_overflow(spate_task *task, const char *name)
{
    return spate_give_up(task, "the sum '%s' overflows a 64-bit int; encrypt its argument as a float", name);
}
