#include "engine/base/pool.h"

#include "tests/support/suite.h"

START_TEST(blocks_hold_what_was_asked_and_waste_little)
{
    for (size_t size = 0; size < (5 << 20); size += size / 7 + 1) {
        void *block = pool_take(size);
        size_t held = pool_block_size(block);
        ASSERT_THAT(held >= size && held <= MAX_OF(128, size + size / 2), "%zu bytes for %zu", held, size);
        memset(block, 1, held);
        pool_return(block);
    }
}
END_TEST

TEST_SUITE("pool", blocks_hold_what_was_asked_and_waste_little)
