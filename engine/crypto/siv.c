#include "engine/crypto/siv.h"

#include <endian.h>
#include <openssl/crypto.h>

static aes_block doubled(aes_block block)
{
    uint64_t high = be64toh(block[0]), low = be64toh(block[1]);
    return (aes_block){htobe64(high << 1 | low >> 63), htobe64(low << 1 ^ (0x87 & -(high >> 63)))};
}

/* The first `size` bytes, up to a block, and then zeroes. */
static aes_block load_part(const void *bytes, size_t size)
{
    static const aes_block masks[2] = {{UINT64_MAX, UINT64_MAX}};
    return block_load(bytes) & block_load((const char *)masks + BLOCK_BYTES - size);
}

static aes_block padding_after(size_t size)
{
    uint8_t bytes[BLOCK_BYTES + 1] = {0};
    bytes[size] = 0x80;
    return block_load(bytes);
}

/* What CMAC adds to a last block of this size. */
static aes_block cmac_ending(const struct siv *siv, size_t size)
{
    return padding_after(size) ^ siv->subkeys[size < BLOCK_BYTES];
}

static aes_block cmac(const struct siv *siv, const uint8_t *data, size_t size)
{
    aes_block state = {0}, last = {0};
    for (; size > BLOCK_BYTES; data += BLOCK_BYTES, size -= BLOCK_BYTES) {
        state ^= block_load(data);
        aes_encrypt(&siv->mac, &state, 1);
    }
    if (size)
        memcpy(&last, data, size);
    state ^= last ^ cmac_ending(siv, size);
    aes_encrypt(&siv->mac, &state, 1);
    return state;
}

/* The part of D that falls on a block when D is added to the end of a message, with `rest` bytes of that
 * left. */
static aes_block digest_part(const struct siv *siv, size_t rest)
{
    size_t reach = 2 * sizeof(aes_block);
    return block_load((const char *)siv->digest + reach - MIN_OF(rest, reach));
}

static void set_digest(struct siv *siv, aes_block digest)
{
    siv->digest[1] = digest;
    for (size_t size = 0; size <= BLOCK_BYTES; size++) {
        siv->endings[false][size] = doubled(digest) ^ padding_after(size) ^ siv->subkeys[0];
        siv->endings[true][size] = digest_part(siv, size) ^ cmac_ending(siv, size);
    }
}

void siv_init(struct siv *siv, const uint8_t key[SIV_KEY_BYTES])
{
    *siv = (struct siv){0};
    aes_init(&siv->mac, key);
    aes_init(&siv->counter, key + AES_KEY_BYTES);
    aes_encrypt(&siv->mac, siv->subkeys, 1);
    siv->subkeys[0] = doubled(siv->subkeys[0]);
    siv->subkeys[1] = doubled(siv->subkeys[0]);
    set_digest(siv, cmac(siv, (const uint8_t[BLOCK_BYTES]){0}, BLOCK_BYTES));
}

void siv_fini(struct siv *siv)
{
    aes_fini(&siv->mac);
    aes_fini(&siv->counter);
    OPENSSL_cleanse(siv, sizeof *siv);
}

void siv_associate(struct siv *siv, const uint8_t *data, size_t size)
{
    set_digest(siv, doubled(siv->digest[1]) ^ cmac(siv, data, size));
}

/* ---- Many messages ---- */

/* The block at `offset` of what S2V gives to CMAC, with CMAC's own ending. */
static inline aes_block s2v_block(const struct siv *siv, const char *text, uint32_t size, uint32_t offset)
{
    uint32_t rest = size - offset;
    if (rest > BLOCK_BYTES)
        return block_load(text + offset) ^ digest_part(siv, rest);
    return load_part(text + offset, rest) ^ siv->endings[size >= BLOCK_BYTES][rest];
}

/* CMAC is a chain, so each round takes one block from every message that has one left. */
static inline void compute_tags(const struct siv *siv, const struct siv_message *messages, uint32_t count,
                                bool is_decrypting, aes_block *tags)
{
    uint16_t unfinished[AES_BATCH];
    aes_block states[AES_BATCH];
    uint32_t left = 0;
    for (uint32_t i = 0; i < count; i++) {
        tags[i] = s2v_block(siv, is_decrypting ? messages[i].to : messages[i].from, messages[i].size, 0);
        unfinished[left] = (uint16_t)i;
        left += messages[i].size > BLOCK_BYTES;
    }
    aes_encrypt(&siv->mac, tags, count);
    for (uint32_t offset = BLOCK_BYTES; left > 0; offset += BLOCK_BYTES) {
        for (uint32_t i = 0; i < left; i++) {
            const struct siv_message *message = &messages[unfinished[i]];
            states[i] = tags[unfinished[i]] ^
                        s2v_block(siv, is_decrypting ? message->to : message->from, message->size, offset);
        }
        aes_encrypt(&siv->mac, states, left);
        uint32_t kept = 0;
        for (uint32_t i = 0; i < left; i++) {
            uint16_t index = unfinished[kept] = unfinished[i];
            tags[index] = states[i];
            kept += messages[index].size > offset + BLOCK_BYTES;
        }
        left = kept;
    }
}

/* Counter blocks, and where each applies. */
struct stream {
    aes_block blocks[AES_BATCH];
    const char *from[AES_BATCH];
    char *to[AES_BATCH];
};

static void apply_stream(const struct siv *siv, struct stream *stream, uint32_t count)
{
    aes_encrypt(&siv->counter, stream->blocks, count);
    for (uint32_t i = 0; i < count; i++)
        block_store(stream->to[i], block_load(stream->from[i]) ^ stream->blocks[i]);
}

static inline void run_counter(const struct siv *siv, const struct siv_message *messages, uint32_t count,
                               bool is_decrypting, const aes_block *tags)
{
    struct stream stream;
    uint32_t used = 0;
    for (uint32_t i = 0; i < count; i++) {
        const char *from = messages[i].from + (is_decrypting ? SIV_TAG_BYTES : 0);
        char *to = messages[i].to + (is_decrypting ? 0 : SIV_TAG_BYTES);
        /* The two cleared bits are there so that counting never carries out of this half. */
        uint64_t counter = be64toh(tags[i][1]) & UINT64_C(0x7fffffff7fffffff);
        for (uint32_t offset = 0, size = messages[i].size; offset < size; offset += BLOCK_BYTES) {
            stream.blocks[used] = (aes_block){tags[i][0], htobe64(counter++)};
            stream.from[used] = from + offset;
            stream.to[used] = to + offset;
            if (++used == AES_BATCH) {
                apply_stream(siv, &stream, used);
                used = 0;
            }
        }
    }
    apply_stream(siv, &stream, used);
}

void siv_encrypt(const struct siv *siv, const struct siv_message *messages, uint32_t count)
{
    assert(count <= AES_BATCH);
    aes_block tags[AES_BATCH];
    compute_tags(siv, messages, count, false, tags);
    run_counter(siv, messages, count, false, tags);
    for (uint32_t i = 0; i < count; i++)
        block_store(messages[i].to, tags[i]);
}

void siv_decrypt(const struct siv *siv, const struct siv_message *messages, uint32_t count,
                 bool *is_authentic)
{
    assert(count <= AES_BATCH);
    aes_block tags[AES_BATCH];
    for (uint32_t i = 0; i < count; i++)
        tags[i] = block_load(messages[i].from);
    run_counter(siv, messages, count, true, tags);
    compute_tags(siv, messages, count, true, tags);
    for (uint32_t i = 0; i < count; i++) {
        aes_block difference = tags[i] ^ block_load(messages[i].from);
        is_authentic[i] = (difference[0] | difference[1]) == 0;
        if (UNLIKELY(!is_authentic[i]))
            memset(messages[i].to, 0, messages[i].size);
    }
}
