-- Statistics that the named queries share. student_t_tail(t, df) comes from SciPy.

-- Pearson's correlation; NULL where a side is constant.
CREATE MACRO correlation(x, y) AS CASE
    WHEN min(x) < max(x) AND min(y) < max(y) THEN greatest(-1, least(1, corr(x, y)))
END;

-- The two-sided p of a correlation with this many degrees of freedom.
CREATE MACRO correlation_p(r, df) AS CASE
    WHEN abs(r) = 1 THEN 0
    WHEN df > 0 THEN 2 * student_t_tail(abs(r) * sqrt(df / (1 - r * r)), df)
END;

-- An aggregate: whether y goes with x within groups, by shuffling. It gives the two-sided p and the
-- least p that any shuffle has, or NULL where no group varies in both. No argument may be NULL.
CREATE MACRO shuffled(x, y, alike) AS association_test(
    list(x::DOUBLE ORDER BY alike, x, y), list(y::DOUBLE ORDER BY alike, x, y),
    list(alike::VARCHAR ORDER BY alike, x, y)
);

-- An aggregate: the two-sided p of Spearman's correlation, from the ranks. Student's t is near
-- enough where one side takes 9 values, except that no p is below the chance of one order.
CREATE MACRO rank_correlation_p(x, y) AS CASE
    WHEN correlation(x, y) IS NULL THEN NULL
    WHEN greatest(count(DISTINCT x), count(DISTINCT y)) < 9 THEN shuffled(x, y, x IS NULL)[1]
    ELSE greatest(correlation_p(correlation(x, y), count(*) - 2), 2 * exp(-lgamma(count(*) + 1)))
END;

-- One end (side = -1 or 1) of a correlation's 95% interval, by Fisher's z.
CREATE MACRO correlation_bound(r, df, side) AS CASE
    WHEN df < 2 THEN NULL
    WHEN abs(r) = 1 THEN r
    ELSE tanh(atanh(r) + side * 1.959963984540054 / sqrt(df - 1))
END;

-- Holm's adjustment of p within its family, a list of p-values in which NULLs do not count.
CREATE MACRO holm(p, family) AS CASE WHEN p IS NOT NULL THEN least(1, list_max(list_transform(
    list_filter(list_sort(family), lambda other: other <= p),
    lambda other, position: (list_count(family) - position + 1) * other
))) END;

-- The texts that are not NULL, joined; NULL if there is none.
CREATE MACRO reasons(separator, texts) AS
    nullif(array_to_string(texts, separator), '');

-- x, or the bound that it passes. A NULL bound is none.
CREATE MACRO clamped(x, low, high) AS CASE WHEN x < low THEN low WHEN x > high THEN high ELSE x END;
