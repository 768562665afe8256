/* The functions of erl_nif that take a variable number of arguments, or that unwind the stack. */

#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t Term;
typedef struct Env Env;

enum { DELAY_HALT = 1, LAST_OPTION = 3 };

Term enif_make_tuple_from_array(Env *env, const Term *elements, unsigned count);
Term enif_make_list_from_array(Env *env, const Term *elements, unsigned count);
int purlin_nif_set_option(Env *env, int option, void *callback);
size_t purlin_nif_print(FILE *file, Term term, size_t limit);

#define FROM_ARGUMENTS(name) \
    Term name(Env *env, unsigned count, ...) { \
        Term elements[count + 1]; \
        va_list arguments; \
        va_start(arguments, count); \
        for (unsigned at = 0; at < count; at++) elements[at] = va_arg(arguments, Term); \
        va_end(arguments); \
        return name##_from_array(env, elements, count); \
    }

FROM_ARGUMENTS(enif_make_tuple)
FROM_ARGUMENTS(enif_make_list)

int enif_set_option(Env *env, int option, ...) {
    va_list arguments;
    va_start(arguments, option);
    void *callback = option > DELAY_HALT && option <= LAST_OPTION ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    return purlin_nif_set_option(env, option, callback);
}

void enif_thread_exit(void *result) { pthread_exit(result); }
void erl_drv_thread_exit(void *result) { pthread_exit(result); }

/* A width or a precision: digits, or a star for the next argument. */
static int read_number(const char **format, va_list *arguments) {
    if (**format != '*') return (int)strtol(*format, (char **)format, 10);
    ++*format;
    return va_arg(*arguments, int);
}

/* Whether an integer has 64 bits. ERTS adds `bp` and `be` for a word, and `b` with a number of bits. */
static int read_is_wide(const char **format) {
    const char *size = *format;
    if (*size == 'b') {
        size_t digits = strspn(size + 1, "0123456789");
        *format += 1 + (digits ? digits : size[1] != '\0');
        return !digits || size[1] == '6';
    }
    *format += strspn(size, "hlLjzt");
    return *format != size && *size != 'h';
}

/* Writes the conversion that follows a percent sign. Returns its length, or a negative number. */
static int convert(FILE *file, const char **format, va_list *arguments) {
    const char *flags = *format;
    int flag_count = (int)strspn(flags, "#0- +");
    *format += flag_count;
    int width = read_number(format, arguments), precision = -1;
    if (**format == '.') {
        ++*format;
        precision = read_number(format, arguments);
    }
    int is_wide = read_is_wide(format);
    char kind = **format, plain[24];
    if (kind == '\0') return -1;
    ++*format;
    int is_integer = strchr("diouxX", kind) != NULL;
    snprintf(plain, sizeof plain, "%%%.*s*.*%s%c", flag_count > 8 ? 8 : flag_count, flags,
             is_integer && is_wide ? "l" : "", kind);
#define PLAIN(type) fprintf(file, plain, width, precision, va_arg(*arguments, type))
    if (is_integer && is_wide) return PLAIN(long);
    if (is_integer || kind == 'c') return PLAIN(int);
    if (strchr("aAeEfFgG", kind)) return PLAIN(double);
    if (kind == 's' || kind == 'p') return PLAIN(void *);
    if (kind == 'T') return (int)purlin_nif_print(file, va_arg(*arguments, Term), (size_t)precision);
    return kind == '%' ? fprintf(file, "%%") : -1;
}

int enif_vfprintf(FILE *file, const char *format, va_list given) {
    va_list arguments;
    va_copy(arguments, given);
    int total = 0;
    flockfile(file);
    while (*format && total >= 0) {
        int written;
        if (*format == '%') {
            format++;
            written = convert(file, &format, &arguments);
        } else {
            size_t text = strcspn(format, "%");
            written = fwrite(format, 1, text, file) == text ? (int)text : -1;
            format += text;
        }
        total = written < 0 ? -1 : total + written;
    }
    funlockfile(file);
    va_end(arguments);
    return total;
}

int enif_vsnprintf(char *buffer, size_t size, const char *format, va_list arguments) {
    char *text;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    if (!file) return -1;
    int total = enif_vfprintf(file, format, arguments);
    if (fclose(file) != 0) return -1;
    if (size > 0) {
        if (length >= size) length = size - 1;
        memcpy(buffer, text, length);
        buffer[length] = '\0';
    }
    free(text);
    return total;
}

int enif_fprintf(FILE *file, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int total = enif_vfprintf(file, format, arguments);
    va_end(arguments);
    return total;
}

int enif_snprintf(char *buffer, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int total = enif_vsnprintf(buffer, size, format, arguments);
    va_end(arguments);
    return total;
}
