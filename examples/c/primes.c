#include "primes.h"

#include <stdlib.h>

int count_primes(int limit) {
    char *is_composite = calloc(limit, 1);
    int count = 0;
    for (long number = 2; is_composite && number < limit; number++) {
        if (is_composite[number]) continue;
        count++;
        for (long multiple = number * number; multiple < limit; multiple += number) is_composite[multiple] = 1;
    }
    free(is_composite);
    return count;
}
