use std::collections::HashSet;

use futures::FutureExt;
use proptest::{prelude::*, test_runner::RngSeed};
use tokio::time::{advance, timeout};

use super::{
    Lane::{Fast, Standard},
    *,
};

const TOKEN: Duration = Duration::from_millis(100);

fn rate(interval: Duration, burst: u32) -> Rate {
    Rate { interval, burst: burst.try_into().unwrap() }
}

fn every(tokens: u32) -> Discipline {
    Discipline::StandardEvery(tokens.try_into().unwrap())
}

/// One key for each letter; capitals go in the fast lane.
fn queued(discipline: Discipline, keys: &str) -> Lanes<char> {
    let mut lanes = Lanes::new(rate(TOKEN, 3), discipline);
    keys.chars().for_each(|key| lanes.add(key, if key.is_uppercase() { Fast } else { Standard }));
    lanes
}

async fn write<Key: Clone + Eq + Hash>(lanes: &mut Lanes<Key>) -> Key {
    let turn = lanes.next().await;
    let key = turn.key.clone();
    lanes.spend(&turn);
    lanes.finish(turn);
    key
}

async fn drain<Key: Clone + Eq + Hash, All: Default + Extend<Key>>(lanes: &mut Lanes<Key>) -> All {
    let mut all = All::default();
    while let Ok(key) = timeout(Duration::from_hours(1), write(lanes)).await {
        all.extend([key]);
    }
    all
}

#[tokio::test(start_paused = true)]
async fn each_discipline_has_its_order_and_serves_a_key_once() {
    for (discipline, expected) in
        [(Discipline::Strict, "ABCDEabc"), (every(3), "ABaCDbEc"), (Discipline::SingleQueue, "abABCcDE")]
    {
        assert_eq!(drain::<_, String>(&mut queued(discipline, "abABaCcDAE")).await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_lane_is_chosen_once_the_token_is_in_hand() {
    let mut lanes = queued(every(10), "ab");
    assert!(timeout(TOKEN * 9 / 10, lanes.next()).await.is_err());
    lanes.add('A', Fast);
    let asked = Instant::now();
    assert_eq!((write(&mut lanes).await, asked.elapsed()), ('A', TOKEN / 10));
}

#[tokio::test(start_paused = true)]
async fn a_turn_with_nothing_to_do_costs_neither_a_token_nor_the_floor() {
    let (mut lanes, started) = (queued(every(2), "ABab"), Instant::now());
    assert_eq!(write(&mut lanes).await, 'A');
    let idle = lanes.next().await;
    assert_eq!(idle.key, 'a');
    lanes.finish(idle);
    assert_eq!((write(&mut lanes).await, started.elapsed()), ('b', 2 * TOKEN));
}

#[tokio::test(start_paused = true)]
async fn promotion_and_demotion_move_what_is_queued() {
    let mut lanes = queued(Discipline::Strict, "aAbBc");
    lanes.move_to(&'b', Fast);
    lanes.move_to(&'A', Standard);
    lanes.move_to(&'z', Fast);
    assert_eq!(Lane::BOTH.map(|lane| lanes.depth(lane)), [2, 3]);
    assert_eq!(drain::<_, String>(&mut lanes).await, "bBaAc");
}

#[tokio::test(start_paused = true)]
async fn failures_back_off_by_lane_and_are_never_dropped() {
    for (keys, first, longest) in [("A", 100, 10_000), ("a", 1000, 100_000)] {
        let (mut lanes, started) = (queued(Discipline::Strict, keys), Instant::now());
        let mut turn = lanes.next().await;
        let mut waits = Vec::new();
        for _ in 0..50 {
            let (key, lane, failed) = (turn.key, turn.lane, Instant::now());
            lanes.retry(turn);
            lanes.add(key, lane);
            turn = lanes.next().await;
            assert_eq!((turn.lane, turn.since), (lane, started));
            waits.push(failed.elapsed().as_millis());
        }
        assert_eq!([waits[0], waits[1], waits[49]], [first, 2 * first, longest]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_backs_off_holds_nobody_up_and_promotion_shortens_its_wait() {
    let mut lanes = queued(Discipline::Strict, "ab");
    let failing = lanes.next().await;
    lanes.retry(failing);
    assert_eq!(write(&mut lanes).await, 'b');
    lanes.move_to(&'a', Fast);
    let promoted = Instant::now();
    assert_eq!((write(&mut lanes).await, promoted.elapsed()), ('a', Fast.back_off(0)));
}

#[tokio::test(start_paused = true)]
async fn a_new_rate_keeps_saved_tokens_up_to_its_burst() {
    let mut lanes = queued(Discipline::Strict, "abcd");
    advance(10 * TOKEN).await;
    lanes.set_rate(rate(5 * TOKEN, 2));
    let (changed, mut times) = (Instant::now(), Vec::new());
    for _ in 0..4 {
        write(&mut lanes).await;
        times.push(changed.elapsed().as_millis());
    }
    assert_eq!(times, [0, 0, 500, 1000]);
}

#[derive(Debug, Clone)]
enum Step {
    Add(u8, Lane),
    Move(u8, Lane),
    Start { writes: bool },
    End { fails: bool },
    Wait(u64),
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let key = || (0..12u8, prop_oneof![Just(Fast), Just(Standard)]);
    let step = prop_oneof![
        4 => key().prop_map(|(key, lane)| Step::Add(key, lane)),
        1 => key().prop_map(|(key, lane)| Step::Move(key, lane)),
        4 => prop::bool::weighted(0.8).prop_map(|writes| Step::Start { writes }),
        3 => prop::bool::weighted(0.2).prop_map(|fails| Step::End { fails }),
        1 => (0..400u64).prop_map(Step::Wait),
    ];
    prop::collection::vec(step, 0..300)
}

fn on_a_paused_clock(test: impl Future<Output = ()>) {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(test);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(128) })]

    #[test]
    fn nothing_is_lost_doubled_or_over_the_limit(
        steps in steps(),
        burst in 1..5u32,
        discipline in prop_oneof![Just(Discipline::Strict), Just(Discipline::SingleQueue), (2..5u32).prop_map(every)],
    ) {
        on_a_paused_clock(async {
            let mut lanes = Lanes::new(rate(TOKEN, burst), discipline);
            let (mut owed, mut lane_of) = (HashSet::new(), HashMap::new());
            let (mut running, mut spent) = (Vec::<Turn<u8>>::new(), Vec::new());
            for step in steps {
                match step {
                    Step::Add(key, lane) => {
                        lanes.add(key, lane);
                        owed.insert(key);
                        lane_of.insert(key, lane);
                    }
                    Step::Move(key, lane) => {
                        lanes.move_to(&key, lane);
                        lane_of.insert(key, lane);
                    }
                    Step::Start { writes } => {
                        let Some(turn) = lanes.next().now_or_never() else { continue };
                        assert!(owed.remove(&turn.key), "a turn that nobody asked for");
                        assert!(running.iter().all(|other| other.key != turn.key), "two turns at once");
                        assert_eq!(turn.lane, lane_of[&turn.key]);
                        if writes {
                            lanes.spend(&turn);
                            spent.push(Instant::now());
                        }
                        running.push(turn);
                    }
                    Step::End { fails } => match running.pop() {
                        Some(turn) if fails => {
                            owed.insert(turn.key);
                            lanes.retry(turn);
                        }
                        Some(turn) => lanes.finish(turn),
                        None => {}
                    },
                    Step::Wait(millis) => advance(Duration::from_millis(millis)).await,
                }
            }
            for (first, from) in spent.iter().enumerate() {
                for (writes, to) in (1u32..).zip(&spent[first..]) {
                    assert!(TOKEN * writes.saturating_sub(burst) <= *to - *from, "over the limit");
                }
            }
            for turn in running {
                lanes.finish(turn);
            }
            let rest: Vec<_> = drain(&mut lanes).await;
            assert_eq!((rest.len(), HashSet::from_iter(rest)), (owed.len(), owed));
        });
    }

    #[test]
    fn under_full_load_standard_gets_exactly_its_floor(tokens in 2..20u32, rounds in 1..5u32) {
        on_a_paused_clock(async {
            let (mut lanes, started) = (queued(every(tokens), "ABab"), Instant::now());
            for count in 1..=tokens * rounds {
                let key = write(&mut lanes).await;
                assert_eq!(key.is_lowercase(), count % tokens == 0);
                lanes.add(key, if key.is_uppercase() { Fast } else { Standard });
            }
            assert_eq!(started.elapsed(), TOKEN * tokens * rounds, "no token goes unused");
        });
    }
}
