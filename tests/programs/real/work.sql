create table t as
with recursive n(i) as (select 1 union all select i + 1 from n where i < 200000)
select i, hex(randomblob(8)) as name, abs(random()) % 1000 as kind from n;
create index by_name on t(name);
select count(*) from t a join t b on a.name = b.name where a.name like '%A%B%';
select kind, count(distinct name) from t group by kind order by 2 desc limit 1;
