//! The natives that do the work of instructions. `Helper` lists their arguments.

mod bitstrings;
mod errors;
mod receive;
mod records;
mod terms;

use purlin_compiler::Helper;

pub fn address(helper: Helper) -> usize {
    let function = match helper {
        Helper::Order => terms::order as *const (),
        Helper::Differ => terms::differ as _,
        Helper::IsFunction => terms::is_function as _,
        Helper::ToFloat => terms::to_float as _,
        Helper::NewTuple => terms::new_tuple as _,
        Helper::MapGet => terms::map_get as _,
        Helper::MapPlace => terms::map_place as _,
        Helper::Remember => terms::remember as _,
        Helper::MapPut => terms::map_put as _,
        Helper::MapUpdate => terms::map_update as _,
        Helper::MapPutAll => terms::map_put_all as _,
        Helper::MapUpdateAll => terms::map_update_all as _,
        Helper::RecordGet => records::get as _,
        Helper::RecordUpdate => records::update as _,
        Helper::RecordOfTuple => records::of_tuple as _,
        Helper::NewRecord => records::new as _,
        Helper::IsLoaded => records::is_loaded as _,
        Helper::Count => terms::count as _,
        Helper::FindExport => terms::find_export as _,
        Helper::BuildBits => bitstrings::build as _,
        Helper::AddSizes => bitstrings::add_sizes as _,
        Helper::NewAppendable => bitstrings::new_appendable as _,
        Helper::StartMatch => bitstrings::refuse_match as _,
        Helper::GetInteger => bitstrings::get_integer as _,
        Helper::GetFloat => bitstrings::get_float as _,
        Helper::GetUtf8 => bitstrings::get_utf8 as _,
        Helper::GetUtf16 => bitstrings::get_utf16 as _,
        Helper::GetUtf32 => bitstrings::get_utf32 as _,
        Helper::PeekMessage => receive::peek as _,
        Helper::RemoveMessage => receive::remove as _,
        Helper::EndReceive => receive::end as _,
        Helper::CheckTimeout => receive::check_timeout as _,
        Helper::ReserveMarker => receive::reserve_marker as _,
        Helper::BindMarker => receive::bind_marker as _,
        Helper::UseMarker => receive::use_marker as _,
        Helper::ClearMarker => receive::clear_marker as _,
        Helper::Send => receive::send as _,
        Helper::Caught => errors::caught as _,
        Helper::BuildStacktrace => errors::build_stacktrace as _,
        Helper::Error => errors::error as _,
        Helper::TaggedError => errors::tagged_error as _,
        Helper::Badarith => errors::badarith as _,
        Helper::FunctionClause => errors::function_clause as _,
        Helper::BadCall => errors::bad_call as _,
        Helper::CheckApply => errors::check_apply as _,
        Helper::BadApply => errors::bad_apply as _,
        Helper::RaiseApplied => errors::raise_applied as _,
        Helper::Reraise => errors::reraise as _,
        Helper::RaiseAs => errors::raise_as as _,
    };
    function as usize
}
