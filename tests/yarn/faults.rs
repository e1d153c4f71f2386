//! A real cluster behind a proxy that delays, cuts, fails and loses its replies.

use crate::support::assert_has;
use crate::support::binary::Operator;
use crate::support::http::{Reply, Request, Server};
use crate::support::lab::Lab;

#[test]
fn the_console_stays_alive_and_truthful_and_no_write_is_repeated() {
    let lab = Lab::up("--nodes 1");
    let url = lab.urls[0].clone();
    let faulty = |fault: fn(&Request, &dyn Fn() -> Vec<u8>) -> Reply| {
        let url = url.clone();
        move |request: &Request| fault(request, &|| request.forward(&url))
    };
    let sound = || faulty(|_, forward| Reply::Raw(forward()));
    let proxy = Server::start(sound());
    let operator = Operator::of(&proxy.url);
    let mut console = operator.open("attach --timeout 4s");
    console.see("live, ").see("127.0.0.2");

    let cut = faulty(|_, forward| Reply::Raw(forward().split_last_chunk::<20>().unwrap().0.to_vec()));
    for (fault, cause) in [
        (cut, "broke off|broken JSON"),
        (faulty(|_, _| Reply::status(503, "overloaded")), "503: overloaded"),
        (faulty(|_, _| Reply::Hang), "timed out"),
    ] {
        proxy.answer_with(fault);
        console.see(cause).see("stale, ").see(r"Nodes +1 up.* stale \d+ s").see("127.0.0.2");
        console.press("?").see("In this view").press("q");
        proxy.answer_with(sound());
        console.see("live, ").see_no("stale");
    }

    let [lost, dropped] = [(); 2].map(|()| lab.start("--tasks 0", 1));
    proxy.answer_with(faulty(|request, forward| {
        Reply::Raw(Some(forward()).filter(|_| request.method == "GET").unwrap_or_default())
    }));
    assert_has(&operator.ok(&format!("app kill {lost} --yes")), &[": killed"]);
    proxy.answer_with(faulty(
        |request, forward| if request.method == "GET" { Reply::Raw(forward()) } else { Reply::status(502, "") },
    ));
    console.press("a/").press(&dropped).press("\r").see("1 of 2").press("K").see("y confirm").press("y").see("pending");
    console.see("(?s)Failed.*502.*not sent\\s+again");
    assert_eq!(lab.app(&dropped, "state"), "ACCEPTED");
    assert_eq!(operator.rows("get actions", "outcome"), ["failed", "done"]);
    assert_eq!(proxy.writes().len(), 2);
}
