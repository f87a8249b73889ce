#include "engine/named/refusal.h"

#include "engine/base/error.h"
#include "engine/data/convert.h"
#include "engine/data/json.h"

static const char *const codes[] = {
    [REFUSAL_FAILED] = "\"failed\"",
    [REFUSAL_INVALID] = "\"invalid\"",
    [REFUSAL_GONE] = "\"gone\"",
    [REFUSAL_PRIVATE] = "\"private\"",
    [REFUSAL_NO_KEY] = "\"no-key\"",
    [REFUSAL_NO_CODE] = "\"no-code\"",
    [REFUSAL_BUSY] = "\"busy\"",
    [REFUSAL_NO_ROUTE] = "\"no-route\"",
    [REFUSAL_UNREACHABLE] = "\"unreachable\"",
    [REFUSAL_TIMEOUT] = "\"timeout\"",
    [REFUSAL_UNTRUSTED] = "\"untrusted\"",
};

void answer_set(struct answer *answer, enum refusal refusal, spate_string text)
{
    answer->refusal = refusal;
    answer->text.size = 0;
    buffer_append(&answer->text, text.data, text.size);
}

void answer_refuse(struct answer *answer, enum refusal refusal, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vformat(&error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    answer_set(answer, refusal, spate_text(error.message));
}

void answer_fini(struct answer *answer)
{
    buffer_fini(&answer->text);
    *answer = (struct answer){0};
}

void answer_make_json_line(struct answer *answer)
{
    spate_string text = buffer_view(&answer->text);
    if (answer->refusal)
        return;
    if (!json_is_valid(text) || utf8_valid_prefix(text) < text.size) {
        answer_refuse(answer, REFUSAL_FAILED, "what its producer sent is not JSON");
        return;
    }
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] == '\n' || text.data[i] == '\r')
            answer->text.data[i] = ' ';
}

void refusal_append(struct buffer *content, enum refusal refusal, spate_string message)
{
    /* Short enough to fit a packet beside the longest name, even if every byte needs an escape. */
    enum {
        MAX_MESSAGE_BYTES = 640
    };
    struct buffer repaired = {0};
    utf8_append_repaired(&repaired, spate_bytes(message.data, MIN_OF(message.size, MAX_MESSAGE_BYTES)));
    buffer_append_text(content, "{\"error\":");
    json_append_string(content, spate_text(buffer_text(&repaired)));
    buffer_printf(content, ",\"code\":%s}", codes[refusal]);
    buffer_fini(&repaired);
}

void refusal_parse(spate_string content, struct answer *answer)
{
    spate_string message, code;
    answer_set(answer, REFUSAL_FAILED, spate_text(""));
    if (!json_is_valid(content) || !json_find_member(content, spate_text("error"), &message) ||
        message.data[0] != '"') {
        buffer_append_text(&answer->text, "its producer says that there is no such data");
        return;
    }
    json_append_unescaped(&answer->text, message, false);
    if (!json_find_member(content, spate_text("code"), &code))
        return;
    for (size_t i = REFUSAL_FAILED; i < COUNT_OF(codes); i++)
        if (spate_string_equals(code, spate_text(codes[i])))
            answer->refusal = (enum refusal)i;
}
