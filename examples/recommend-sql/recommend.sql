IMPORT './handlers.ts';

CREATE TABLE features (id BIGINT, genre VARCHAR, rating DOUBLE, votes BIGINT, PRIMARY KEY (id) NOT ENFORCED)
WITH ('connector' = 'redis', 'url' = '${REDIS_URL:-redis://127.0.0.1:6379}');

CREATE TABLE shown (user_id BIGINT, film_id BIGINT, PRIMARY KEY (user_id) NOT ENFORCED)
WITH ('connector' = 'redis', 'url' = '${REDIS_URL:-redis://127.0.0.1:6379}', 'data-structure' = 'list', 'max-list-size' = '200');

-- Five films for someone who liked one.
CREATE SQL FUNCTION recommend;
DEFINE INPUT TABLE request (user_id BIGINT, liked VARCHAR);
SET 'IGNORE_PARTITION_EXCEPTION' = 'true';

-- A source that fails is left out of the merge, and the run goes on, degraded.
CACHE TABLE by_director AS CALL sameDirector(request);
CACHE TABLE by_genre AS CALL sameGenre(request);
CACHE TABLE by_votes AS CALL popular(request);
CACHE TABLE recalled AS CALL weighted_merge('id', '2,2,1', '60', by_director, by_genre, by_votes);

CACHE TABLE seen AS SELECT s.film_id FROM request r JOIN shown s ON r.user_id = s.user_id;
CACHE TABLE unseen AS CALL dedup(recalled, seen, 'id', 'film_id');

CACHE TABLE candidates AS
SELECT u.id, u.title, f.genre, f.rating, f.votes FROM unseen u LEFT JOIN features f ON u.id = f.id;

IF TIMEIN (SELECT CAST(get_or_default('budget_ms', '2000') AS BIGINT)) THEN (
    CACHE TABLE scored AS CALL rankFilms(candidates) PARTITION BY candidates SIZE 20
) ELSE (
    CACHE TABLE scored AS SELECT id, title, genre, rating AS score FROM candidates
);

CACHE TABLE ranked AS SELECT id, title, genre, score FROM scored ORDER BY score DESC, id;
CACHE TABLE top AS CALL window_diversify(ranked, 'genre', '2', '1', '5');
CALL remember(request, top) ASYNC;
RETURN top;

CREATE SQL FUNCTION remember;
DEFINE INPUT TABLE request (user_id BIGINT);
DEFINE INPUT TABLE top (id BIGINT);
INSERT INTO shown SELECT r.user_id, t.id FROM request r, top t;
RETURN;

CREATE SQL FUNCTION load_features;
CACHE TABLE films AS CALL allFilms();
INSERT INTO features SELECT id, genre, rating, votes FROM films;
RETURN SELECT count(*) AS films FROM films;

CREATE API recommend WITH recommend;
