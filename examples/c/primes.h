int count_primes(int limit);
