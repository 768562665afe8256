//! The `#[bif]` attribute.

use proc_macro::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{FnArg, Ident, ItemFn, LitInt, LitStr, ReturnType, Token, Type, parse_macro_input};

/// Declares a built-in function: `#[bif(lists:keyfind/3, effect = Pure, needs = Nothing)]`.
///
/// A name that is no Rust identifier is quoted: `erlang:"++"/2`. The function may take `&Context`
/// first. Its other parameters are `FromTerm` types, and one that does not decode raises `badarg`. It
/// returns an `IntoTerm` type, or a `Result` of one. A function may carry several declarations.
#[proc_macro_attribute]
pub fn bif(declaration: TokenStream, item: TokenStream) -> TokenStream {
    let Declaration { module, name, arity, effect, needs } = parse_macro_input!(declaration);
    let function = parse_macro_input!(item as ItemFn);
    let signature = &function.sig;
    let takes_context = signature.inputs.first().is_some_and(is_context);
    if signature.inputs.len() != usize::from(arity) + usize::from(takes_context) {
        let message = format!("{module}:{name}/{arity} must take {arity} terms");
        return syn::Error::new_spanned(signature, message).to_compile_error().into();
    }
    let callee = &signature.ident;
    let context = takes_context.then(|| quote!(cx,));
    let arguments: Vec<_> = (0..arity).map(|at| format_ident!("argument{at}")).collect();
    let propagate = returns_result(&signature.output).then(|| quote!(?));
    // Most BIFs are short, and a second call and frame would be much of their time.
    let inline = function
        .attrs
        .iter()
        .all(|attribute| !attribute.path().is_ident("inline"))
        .then(|| quote!(#[inline]));
    quote! {
        #inline
        #function
        const _: () = {
            use ::purlin_runtime::bif::{self, Argument, Bif, Outcome};
            #[allow(unsafe_code)]
            #[bif::linkme::distributed_slice(bif::DECLARED)]
            #[linkme(crate = bif::linkme)]
            static DECLARATION: Bif = Bif {
                module: #module,
                function: #name,
                arity: #arity,
                effect: bif::Effect::#effect,
                needs: bif::Needs::#needs,
                entry: bif_entry,
            };
            extern "C" fn bif_entry<'p>(
                cx: &'p ::purlin_runtime::Context,
                a: Argument<'p>,
                b: Argument<'p>,
                c: Argument<'p>,
            ) -> Outcome {
                bif::invoke(cx, &DECLARATION, [a, b, c], |[#(#arguments),*]| {
                    Ok(cx.term(#callee(#context #(#arguments.decode()?),*) #propagate))
                })
            }
        };
    }
    .into()
}

struct Declaration {
    module: String,
    name: String,
    arity: u8,
    effect: Ident,
    needs: Ident,
}

impl Parse for Declaration {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let module = atom(input)?;
        input.parse::<Token![:]>()?;
        let name = atom(input)?;
        input.parse::<Token![/]>()?;
        let arity = input.parse::<LitInt>()?.base10_parse()?;
        Ok(Declaration {
            module,
            name,
            arity,
            effect: setting(input, "effect")?,
            needs: setting(input, "needs")?,
        })
    }
}

fn atom(input: ParseStream) -> syn::Result<String> {
    if input.peek(LitStr) {
        Ok(input.parse::<LitStr>()?.value())
    } else {
        Ok(Ident::parse_any(input)?.to_string())
    }
}

fn setting(input: ParseStream, name: &str) -> syn::Result<Ident> {
    input.parse::<Token![,]>()?;
    let key: Ident = input.parse()?;
    if key != name {
        return Err(syn::Error::new_spanned(key, format!("expected `{name}`")));
    }
    input.parse::<Token![=]>()?;
    input.parse()
}

fn is_named(ty: &Type, name: &str) -> bool {
    matches!(ty, Type::Path(path) if path.path.segments.last().is_some_and(|last| last.ident == name))
}

fn is_context(argument: &FnArg) -> bool {
    let FnArg::Typed(typed) = argument else { return false };
    matches!(&*typed.ty, Type::Reference(reference) if is_named(&reference.elem, "Context"))
}

fn returns_result(output: &ReturnType) -> bool {
    matches!(output, ReturnType::Type(_, ty) if is_named(ty, "Result"))
}
